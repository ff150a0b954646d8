PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.ready

.PHONY: help book read test test-cuda test-site lab students refresh lint speed reproduce

help: ## list these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

$(READY): requirements.txt pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@

book: $(READY) ## build the website from the committed notebooks
	$(BIN)/jupyter-book build . --all --warningiserror --keep-going --quiet
	@echo "Run 'make read', or open _build/html/index.html in a browser."

read: book ## build the website, serve it on this machine and open it
	$(BIN)/python -m tools.serve

# One thread in each of two workers. A GPU rounds differently, so there only the asserts are checked.
test: $(READY) ## run the unit tests, the doctests and every notebook
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 tests --cov
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 src nbs $$($(BIN)/python -c "import gdlbook; \
		print('--nbval' if gdlbook.default_device().type == 'cpu' else '--nbval-lax')")

test-cuda: $(READY) ## run the tests of the CUDA path on a simulated GPU
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 -p tests.simulated_cuda.plugin tests -k cuda

test-site: book ## check the built website and JupyterLab in a browser
	$(BIN)/python -m pytest -n 2 tests/site -m site

# The root is the whole checkout, so that links into book/ open.
lab: $(READY) ## open the chapters in JupyterLab
	$(BIN)/jupyter trust nbs/*.ipynb
	$(BIN)/jupyter lab --ServerApp.root_dir=. nbs/00_start.ipynb

students: $(READY) ## write the chapters without their solutions to _build/students
	$(BIN)/python tools/student_copies.py

refresh: $(READY) ## re-execute all notebooks, or one with NB=graph_fourier
	$(BIN)/python tools/refresh.py $(NB)

lint: $(READY) ## run ruff and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

speed: $(READY) ## time the library beside its peers; TOPIC=gcn for one table
	$(BIN)/python -m pip install --quiet -c requirements.txt -e ".[peers]"
	$(BIN)/python -m benchmarks speed $(TOPIC)

reproduce: $(READY) ## rerun the full-size experiments; TOPIC=gcn for one table
	$(BIN)/python -m benchmarks accuracy $(TOPIC)
