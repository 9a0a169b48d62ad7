# `make demo` and `make test` set up all that they need: .venv and, on Debian or Ubuntu, system packages.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
# Each is touched as the last step of its set-up, so that one that was cut short starts again.
INSTALLED := .venv/.installed
TOOLS := .venv/.tools
WINDOWS := .windows/.installed

.PHONY: demo test test-windows lint lock bench

demo: $(INSTALLED)
	@$(BIN)/python -c "import cv2, tensel; tensel.create_context()" 2>/dev/null || sh .ci/packages gl
	$(BIN)/tensel demo $(ARGS)

test: $(TOOLS)
	@sh .ci/packages gl xvfb
	$(BIN)/python -m pytest -n logical --dist worksteal $(ARGS)

# In one process, since the windows that tests open share one desktop.
test-windows: $(WINDOWS)
	@sh .ci/packages gl xvfb wine
	bash .ci/wine-python -m pytest $(ARGS)

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python .ci/private_members.py src/tensel

# ARGS is the folder of the models that docs/speed.md lists.
bench: $(TOOLS)
	@sh .ci/packages gl
	$(PIP) --constraint requirements.lock matplotlib
	$(BIN)/python benchmarks/peers.py $(ARGS)

# Keeps the pinned versions that still fit; ARGS=--upgrade moves them on.
lock: $(INSTALLED)
	$(PIP) uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group test --group lint pyproject.toml -o requirements.lock $(ARGS)

$(INSTALLED): requirements.lock pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and \
		'tensel needs Python 3.11 or later. Name one: make PYTHON=python3.12')"
	@$(PYTHON) -c "import ensurepip" 2>/dev/null || sh .ci/packages venv
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --constraint requirements.lock --editable .
	@touch $@

$(TOOLS): $(INSTALLED)
	$(PIP) --requirement requirements.lock
	@touch $@

# conda-forge's Python for Windows, with the Windows wheels of the pinned versions. Both are only unpacked here.
$(WINDOWS): $(INSTALLED) .ci/bcryptprimitives.def
	@command -v micromamba >/dev/null || \
		{ echo "make test-windows gets its Python with micromamba. Install that, and put it on the PATH." >&2; exit 1; }
	rm -rf .windows/python
	micromamba create --yes --quiet --root-prefix $(CURDIR)/.windows/mamba --prefix $(CURDIR)/.windows/python \
		--platform win-64 --override-channels --channel conda-forge python=3.11
	$(PIP) uv
	$(BIN)/uv pip install --quiet --python-platform windows --python-version 3.11 \
		--target .windows/python/Lib/site-packages --constraint requirements.lock \
		--editable . --requirements pyproject.toml --all-extras --group test
	@sh .ci/packages binutils
	ld -m i386pep --shared --entry 0 .ci/bcryptprimitives.def -o .windows/python/bcryptprimitives.dll
	@touch $@
