# Each target does its own set-up. A sourced ROS is used if there is one, and otherwise the ROS
# wheels. The two crash when mixed, so each has its own venv.
ifdef ROS_DISTRO
# A distribution's rclpy is built for the system interpreter. Kilted has Jazzy's Python and NumPy.
PYTHON ?= /usr/bin/python3
VENV ?= .venv-$(ROS_DISTRO)
VENV_OPTIONS := --system-site-packages
CONSTRAINTS := constraints-$(if $(filter jazzy kilted,$(ROS_DISTRO)),jazzy,lyrical).txt
else
PYTHON ?= $(shell cat .python-version)
VENV ?= .venv
ROS_EXTRA := ros,
CONSTRAINTS := constraints.txt
endif
BIN := $(VENV)/bin
# uv finds the interpreter, or downloads it. Packages come through pip, which honours pip.conf.
UV := .venv-uv/bin/uv
CREATE_VENV := $(UV) venv --quiet --clear --seed --no-project
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c $(CONSTRAINTS)

# The firmware's tests build and simulate it, and the report's test opens a browser.
SYSTEM_PACKAGES := gcc libc6-dev gcc-avr avr-libc libsimavr-dev libelf-dev
SYSTEM_PACKAGES += $(if $(shell command -v chromium),,chromium)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo -n)
APT := $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get -qq
MISSING := for name in $(SYSTEM_PACKAGES); do \
	dpkg-query -W -f='$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done

# The tests start hundreds of Pythons.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lower-bounds lint bench bench-long system-packages

demo: $(VENV)/.run
	$(BIN)/plumeswarm run hall --view --seed 1 --out out/demo-$$(date +%Y%m%d-%H%M%S)

test: lint system-packages
	$(BIN)/python -m pytest -q -n auto

# The oldest Python and the oldest release of each library that setup.py allows.
test-lower-bounds: system-packages | $(UV)
	$(CREATE_VENV) --python 3.12 .venv-lower-bounds
	touch .venv-lower-bounds/COLCON_IGNORE
	$(UV) pip install --quiet --python .venv-lower-bounds --resolution lowest-direct \
		-e '.[ros,cluster,rl,tune,dev]'
	.venv-lower-bounds/bin/python -m pytest -q -n auto

# One at a time, since a distribution may lack one. Without one its tests skip, unless CI is set.
system-packages:
	@missing=$$($(MISSING)); [ -z "$$missing" ] || { \
		echo "Installing with apt:" $$missing; $(APT) update; \
		for name in $$missing; do $(APT) install -y --no-install-recommends $$name >/dev/null; done; \
		missing=$$($(MISSING)); [ -z "$$missing" ] || \
			echo "Not installed by apt, so the tests that need them may not run:" $$missing; }

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# gas.py and wind.py take public data as arguments; docs/gas.md and docs/wind.md give the commands.
bench: $(VENV)/.dev .venv-pompy/.run system-packages
	$(BIN)/python benchmarks/plume.py .venv-pompy/bin/python
	for script in $(filter-out %/plume.py %/pompy_side.py %/gas.py %/wind.py,$(wildcard benchmarks/*.py)); do \
		echo "== $$script"; $(BIN)/python $$script || exit; done

bench-long: $(VENV)/.run system-packages
	$(BIN)/python benchmarks/long/papers.py
	$(BIN)/python benchmarks/long/bayes_swarm.py $$(mktemp -d)
	$(BIN)/python benchmarks/long/twin.py

.venv-pompy/.run: | $(UV)
	$(CREATE_VENV) --python $(PYTHON) .venv-pompy
	.venv-pompy/bin/python -m pip install --quiet pompy scipy 'numpy<2.4'
	touch $@ .venv-pompy/COLCON_IGNORE

# Outside the checkout, since pyenv's `python3` fails here if it lacks the `.python-version` release.
$(UV):
	cd / && python3 -m venv '$(CURDIR)/.venv-uv'
	touch .venv-uv/COLCON_IGNORE
	.venv-uv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt uv

$(VENV)/.python: .python-version | $(UV)
	$(CREATE_VENV) --python $(PYTHON) $(VENV_OPTIONS) $(VENV)
	touch $@ $(VENV)/COLCON_IGNORE

$(VENV)/.run: setup.py $(CONSTRAINTS) $(VENV)/.python
	@echo "Installing into $(VENV); this takes a minute or two, once."
	$(INSTALL) -e '.[$(ROS_EXTRA)cluster,rl,tune]'
	touch $@

$(VENV)/.dev: $(VENV)/.run
	$(INSTALL) -e '.[dev]'
	touch $@
