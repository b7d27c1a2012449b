title: statnotes
author: the statnotes contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", _build, "**.ipynb_checkpoints"]

# `statnotes build` runs the notebooks itself, side by side. These settings serve `jupyter-book build`.
execute:
  execute_notebooks: force
  timeout: 600

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

html:
  use_multitoc_numbering: false  # A chapter takes its number from its file's name.
  extra_footer: Text under CC BY 4.0, code under the MIT licence. Data keep the terms of their sources.

sphinx:
  extra_extensions: [sphinx_proof, sphinx_exercise]
  local_extensions:
    sn_assets: book/_ext
    sn_chapters: book/_ext
    sn_appendices: book/_ext
  recursive_update: true
  config:
    language: en
    nitpicky: true
    html_static_path: [book/_static]
    html_css_files: [book.css, explorer.css]
    html_js_files: [book.js, explorer.js]
    html_favicon: book/_static/favicon.svg
    html_show_copyright: false
    html_domain_indices: false
    html_use_index: false
    html_theme_options:
      pygments_light_style: a11y-high-contrast-light
      pygments_dark_style: a11y-high-contrast-dark
    myst_heading_anchors: 3
    nb_execution_raise_on_error: true
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    mathjax3_config:
      tex:
        packages: {"[-]": [noundefined]}  # An unknown command is then an error that the tests see.
