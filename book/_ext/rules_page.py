"""The textbook facts and the stated rules as MyST, typeset from the text that chains use."""

from fastrates.proof.chain import rules
from fastrates.proof.chain.display import Notation
from fastrates.proof.chain.matching import opened
from ledger import Ledger, label


def listing(kind: str, ledger: Ledger) -> str:
    entries = {"textbook": rules.TEXTBOOK, "stated": rules.RULES}[kind]
    return "\n\n".join(_entry(name, entry, kind, ledger) for name, entry in entries.items())


def _entry(name: str, entry: dict, kind: str, ledger: Ledger) -> str:
    statement = Notation(entry.get("tex", {})).sentence(opened(rules.stated(name).formula)[1])
    users = {
        step.name: f"[{step.name.removeprefix('book ')}](#{step.anchor})"
        for step in ledger.steps
        if step.evidence == "derived" and name in step.below("textbook")
    }
    notes = [f"Source: {entry['source']}"] if "source" in entry else []
    notes += [f"Used by {', '.join(users.values())}."] * bool(users)
    blocks = [f"**{name}** · {entry['says']}", f"{statement[0].upper()}{statement[1:]}."]
    blocks += [f":::{{container}} step-detail\n{' '.join(notes)}\n:::"] * bool(notes)
    colour = "cited" if kind == "textbook" else "definition"
    body = "\n\n".join(blocks)
    return f"::::{{container}} step step-{colour}\n:name: {label(kind, name)}\n\n{body}\n::::"
