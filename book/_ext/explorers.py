"""Figures with sliders."""


def markup(name: str) -> str:
    return f'```{{raw}} html\n<figure class="explorer" data-explorer="{name}"></figure>\n```'
