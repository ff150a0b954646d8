"""Colab and Binder buttons, which appear once _config.yml gives the repository's URL.

Colab opens only files that are on GitHub, and starts without the library. So the build writes
copies of the chapters that install it, and the workflow pushes those to a branch of their own.
"""

import re
from pathlib import Path

import nbformat
from sphinx.errors import ConfigError

from book._ext.copies import portable

COLAB_BRANCH = "colab"


def repository(config):
    """The repository's "owner/name", or None while there is none."""
    url = config.html_theme_options.get("repository_url")
    if not url:
        return None
    found = re.fullmatch(r"https://github\.com/([\w-]+/[\w.-]+?)(?:\.git)?/?", url)
    if not found:
        raise ConfigError(f"repository.url must be https://github.com/OWNER/NAME, got {url!r}")
    return found[1]


def turn_on_buttons(app, config):
    if name := repository(config):
        config.html_theme_options["launch_buttons"] |= {
            "binderhub_url": "https://mybinder.org",
            "colab_url": "https://colab.research.google.com",
            "notebook_interface": "jupyterlab",
        }
        config.html_theme_options |= {
            "repository_url": f"https://github.com/{name}",
            "use_repository_button": True,
        }


def point_colab_at_the_copies(app, pagename, template, context, doctree):
    for group in context.get("header_buttons", []):
        for button in group.get("buttons", []):
            if button.get("text") == "Colab":
                path = f"{repository(app.config)}/blob/{COLAB_BRANCH}/{pagename}.ipynb"
                button["url"] = f"https://colab.research.google.com/github/{path}"


def write_colab_copies(app, error):
    name = repository(app.config)
    if error or not name:
        return
    source = f"git+https://github.com/{name}@{app.config.html_theme_options['repository_branch']}"
    folder = Path(app.outdir).parent / COLAB_BRANCH / "nbs"
    folder.mkdir(parents=True, exist_ok=True)
    for page in sorted(app.env.found_docs):
        if not page.startswith("nbs/"):
            continue
        path = Path(app.env.doc2path(page))
        notebook = portable(nbformat.read(path, as_version=4), site=app.config.html_baseurl)
        install = f'# Colab starts without the book\'s library.\n%pip install --quiet "{source}"'
        notebook.cells.insert(1, nbformat.v4.new_code_cell(install, id="install"))
        nbformat.write(notebook, folder / path.name)


def setup(app):
    app.connect("config-inited", turn_on_buttons)
    app.connect("html-page-context", point_colab_at_the_copies, priority=600)
    app.connect("build-finished", write_colab_copies)
