# Each target makes its own environment under .venvs; it needs only Python and make.

BPY ?= 4.5
BLENDER ?= blender
export BLENDER

release.4.2 := 4.2.23
release.4.5 := 4.5.18
release.5.2 := 5.2.6
release.5.3 := 5.3.1
# The NumPy that Blender 4.2 ships. The bpy module would take a later one.
also.4.2 := numpy==1.24.3
# Each bpy runs on one Python. uv finds it, pyenv's included, or downloads it.
python := $(if $(filter 4.%,$(BPY)),3.11,3.13)
pyenv := $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/$(python).*/bin)

uv := .venvs/uv/bin/uv
env := .venvs/bpy-$(BPY)
lint := .venvs/lint
zip := build/shield_cast.zip

.PHONY: demo test test-slow build lint bench pictures test-solvers test-engines test-godot test-install test-executable test-in-blender clean

demo: $(env)/ready
	$(env)/bin/python tools/launch.py demo --output build

on_every_core = $(env)/bin/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

test: $(env)/ready
	$(on_every_core) -m "not slow"

test-slow: $(env)/ready
	$(on_every_core) -m slow

build: $(env)/ready
	mkdir -p build
	$(env)/bin/python $(env)/lib/*/site-packages/bpy/*/scripts/addons_core/bl_pkg/cli/blender_ext.py \
		build --output-filepath $(zip)

lint: $(lint)/ready
	$(lint)/bin/ruff check
	$(lint)/bin/ruff format --check
	$(lint)/bin/pyright --pythonpath $(lint)/bin/python

bench: $(env)/ready
	$(env)/bin/python tools/launch.py bench $(ONLY)

pictures: build
	$(env)/bin/python tools/launch.py pictures $(ONLY)

test-solvers: .venvs/solvers/ready
	.venvs/solvers/bin/python -m pytest tests/solvers

test-engines: $(env)/ready .venvs/node/ready
	$(env)/bin/python -m pytest tests/engines --ignore tests/engines/test_godot.py

test-godot: $(env)/ready
	$(env)/bin/python -m pytest tests/engines/test_godot.py

test-install: $(env)/ready
	$(env)/bin/python -m pytest tests/install

test-executable: build
	$(on_every_core) tests/executable

test-in-blender: .venvs/pytest/ready
	$(BLENDER) -b --factory-startup --python-exit-code 1 --python tools/pytest_in_blender.py -- -m "not slow"

clean:
	rm -rf build .venvs

$(uv):
	python3 -m venv .venvs/uv
	.venvs/uv/bin/pip install --quiet uv==0.13.15

venv = PATH="$(lastword $(pyenv)):$$PATH" $(uv) venv --quiet --clear --no-project --python $(python)

$(env)/ready: pyproject.toml Makefile | $(uv)
	$(venv) $(env)
	$(uv) pip install --quiet --python $(env) --group test bpy==$(release.$(BPY)) $(also.$(BPY))
	touch $@

$(lint)/ready: pyproject.toml | $(uv)
	$(venv) $(lint)
	$(uv) pip install --quiet --python $(lint) --group lint
	touch $@

.venvs/node/ready: tests/engines/package.json
	mkdir -p .venvs/node
	cp $< .venvs/node
	npm install --prefix .venvs/node --no-package-lock --no-audit --no-fund
	touch $@

.venvs/solvers/ready: pyproject.toml | $(uv)
	$(venv) .venvs/solvers
	$(uv) pip install --quiet --python .venvs/solvers --group solvers
	touch $@

.venvs/pytest/ready: pyproject.toml | $(uv)
	$(uv) pip install --quiet --python .venvs/uv --target .venvs/pytest --group runner
	touch $@
