# Needs only Python 3.15 or later: each target installs what it uses into .venv, at the locked versions.
PYTHON ?= python3
BIN := .venv/bin
LOCK := requirements-dev.txt
# All but embed, whose PyTorch runs to gigabytes: `make embed` adds it, and its tests skip without it.
LOCKED_EXTRAS := plot postgres serve spark sql

.PHONY: embed demo test lint format lock clean

demo: .venv/.core
	$(BIN)/featrec demo $(ARGS)

test: .venv/.dev
	$(BIN)/pytest $(ARGS)

embed: .venv/.dev
	$(BIN)/pip install -qq -c $(LOCK) -e ".[embed]"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Keeps the pins that still fit pyproject.toml; `make lock ARGS=--upgrade` moves them all.
lock: | $(BIN)/pip
	$(BIN)/pip install -qq uv
	$(BIN)/uv pip compile pyproject.toml $(LOCKED_EXTRAS:%=--extra %) --group dev --universal --python-version 3.15 \
		--no-annotate --custom-compile-command "make lock" --quiet -o $(LOCK) $(ARGS)

clean:
	rm -rf .venv dist .hypothesis .*_cache

.venv/.core: pyproject.toml $(LOCK) | $(BIN)/pip
	$(BIN)/pip install -qq -c $(LOCK) -e ".[serve]"
	touch $@

.venv/.dev: pyproject.toml $(LOCK) | $(BIN)/pip
	$(BIN)/pip install -qq -r $(LOCK) -e .
	touch $@ .venv/.core

$(BIN)/pip:
	$(PYTHON) -m venv .venv
