title: Deep Learning Beyond the Grid
author: the authors of Deep Learning Beyond the Grid
copyright: "2027"
# Set the URL, as https://github.com/OWNER/NAME, to turn on the Colab and Binder buttons.
repository: {url: "", branch: main}
# Set the published site's address, so that links in copies of the chapters lead there.
html: {baseurl: ""}
only_build_toc_files: true
exclude_patterns: [".*", src, tests]
# The committed notebooks hold their outputs; `make test` is what runs them.
execute: {execute_notebooks: "off", stderr_output: error}
parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]
sphinx:
  extra_extensions:
    - sphinx-mathjax-offline
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx.ext.viewcode
  local_extensions:
    generated_tables: book/_ext
    anchors: book/_ext
    folds: book/_ext
    book._ext.alt_text: .
    book._ext.arguments: .
    book._ext.downloads: .
    book._ext.gallery: .
    book._ext.prerequisites: .
    book._ext.scorecard: .
    book._ext.search: .
    book._ext.works_cited: .
    maths: book/_ext
    book._ext.online: .
  config:
    html_static_path: [book/_static]
    templates_path: [book/_templates]
    html_css_files: [book.css]
    html_js_files: [book.js]
    autodoc_member_order: bysource
    autodoc_preserve_defaults: true
    autodoc_typehints: none
    toc_object_entries_show_parents: hide
    # Copying an example leaves out its prompts and its output.
    copybutton_prompt_text: '>>> |\.\.\. '
    copybutton_prompt_is_regexp: true
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_merge_streams: true
