PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# Written last, so that a set-up that was interrupted starts again.
READY := .venv/ready
LOWEST := _build/lowest
FLOORS = $(shell $(PYTHON) -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'])" | sed 's/>=/==/g')

.PHONY: book site serve test test-browser test-lowest lint lab pdf bench mutants seeds sweep refresh clean

book: $(READY)
	$(BIN)/jupyter-book build . --warningiserror --nitpick --keep-going

# The book with the checker in its pages. This alone needs npm.
site: book
	$(BIN)/python book/_ext/in_page.py

serve: site
	PORT=$(PORT) $(BIN)/python book/_ext/serving.py

test: $(READY)
	$(BIN)/pytest --nbval --nbval-current-env --numprocesses auto --dist loadscope

test-browser: site
	$(BIN)/pytest tests/browser --numprocesses auto

# The oldest releases have wheels for Python 3.11 and 3.12 only. Matplotlib 3.9 calls names that
# pyparsing 3.3 deprecates.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet --only-binary :all: $(FLOORS) 'pyparsing<3.3' ipython pandas pytest
	PYTHONPATH=lib $(LOWEST)/bin/pytest lib tests --ignore=tests/book

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: book
	$(BIN)/python book/_ext/lab.py
	$(BIN)/jupyter lab lab/index.ipynb --ServerApp.root_dir=lab

pdf: $(READY)
	@command -v latexmk >/dev/null && command -v xelatex >/dev/null || { \
	  echo "make pdf needs latexmk, XeLaTeX and two font packages. On Debian or Ubuntu:"; \
	  echo "  sudo apt-get install latexmk texlive-xetex texlive-fonts-recommended fonts-freefont-otf"; exit 1; }
	$(BIN)/jupyter-book build . --builder latex --warningiserror --keep-going
	cd _build/latex && latexmk -xelatex -silent -halt-on-error fastrates.tex
	@echo "The PDF is _build/latex/fastrates.pdf"

bench: .venv/peers $(if $(filter in_page,$(or $(ONLY),in_page)),site)
	$(BIN)/python tests/benchmarks/run.py $(ONLY)

mutants: $(READY)
	$(BIN)/python tests/mutants/run.py
	$(BIN)/python tests/mutants/derivations.py

seeds: $(READY)
	$(BIN)/python book/_ext/notebooks.py seeds $(NB)

sweep: $(READY)
	$(BIN)/python book/_ext/notebooks.py sweep $(NB)

refresh: $(READY)
	$(BIN)/python book/_ext/notebooks.py refresh $(NB) $(if $(DRAFT),--draft $(DRAFT))

clean:
	rm -rf _build

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("fastrates needs Python 3.11 or later" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --no-deps --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

.venv/peers: $(READY)
	$(BIN)/python -m pip install --quiet --no-build-isolation --constraint requirements.txt --editable '.[bench]'
	touch $@
