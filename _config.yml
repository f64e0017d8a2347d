title: Fast rates, checked
author: the fastrates contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [.venv, ".*", build, lab, lib, tests, README.md, book/data]

# book/_ext runs the chapters itself: in parallel, and again whenever the library changes.
execute:
  execute_notebooks: "off"

# The site links to this address. If it is blank, a build on GitHub fills in its own.
repository:
  url: ""

parse:
  myst_enable_extensions: [amsmath, attrs_inline, colon_fence, deflist, dollarmath]

latex:
  latex_documents:
    targetname: fastrates.tex

sphinx:
  recursive_update: true
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.napoleon, sphinx-mathjax-offline]
  local_extensions:
    bookext: book/_ext
    in_page: book/_ext
  config:
    autodoc_typehints: none
    autodoc_inherit_docstrings: false
    autodoc_member_order: bysource
    # Docstrings name types in words, such as ndarray, which have no page to link to.
    nitpick_ignore_regex: [["py:.*", ".*"]]
    napoleon_custom_sections: [[Attributes, params_style]]
    napoleon_use_param: false
    napoleon_use_rtype: false
    html_context: {default_mode: auto}
    html_static_path: [book/_static]
    html_copy_source: false
    html_css_files: [book.css, chain.css]
    html_js_files: [fold.js, download.js, explorer.js]
    html_theme_options:
      navbar_persistent: []
    # A printed index would need xindy.
    latex_domain_indices: false
    latex_elements:
      makeindex: ""
      printindex: ""
      extraclassoptions: openany,oneside
      extrapackages: |
        \newenvironment{sphinxclassstep}{\begin{quote}\small}{\end{quote}}
        % The parts' captions carry their own numbers.
        \let\numberedpart\part
        \renewcommand{\part}[1]{\numberedpart*{#1}\addcontentsline{toc}{part}{#1}}
        \newenvironment{sphinxVerbatimInput}{}{}
        \newenvironment{sphinxVerbatimOutput}{}{}
    nb_render_markdown_format: myst
    use_multitoc_numbering: false
