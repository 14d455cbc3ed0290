# Each target first installs what it needs into .venv. `make run ARGS="--phantom letter-f"` passes options on.
VENV ?= .venv
BIN := $(VENV)/bin
PYTHON_VERSION := $(shell cat .python-version)
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt
HAS_DISPLAY := $(DISPLAY)$(WAYLAND_DISPLAY)$(filter Darwin,$(shell uname))
FIRST_RUN := first-run-$(shell date +%Y%m%d-%H%M%S)
# The tests import a fraction of what is installed, so Python compiles and caches that on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint check-install lock qt-libraries

# Open the live window. With no display, record a short run and export its figure.
ifneq ($(HAS_DISPLAY),)
run: qt-libraries $(VENV)/installed
	$(BIN)/mwcam gui $(ARGS)
else
run: $(VENV)/installed
	@echo "There is no display, so this records a short run instead of opening the window."
	@mkdir $(FIRST_RUN)
	$(BIN)/mwcam acquire $(FIRST_RUN)/run.h5 --frames 5 $(ARGS)
	$(BIN)/mwcam reconstruct $(FIRST_RUN)/run.h5 $(FIRST_RUN)/images.h5
	$(BIN)/mwcam export $(FIRST_RUN)/images.h5 $(FIRST_RUN)/figure.png
	@echo "The figure is $(abspath $(FIRST_RUN))/figure.png"
endif

# One thread per worker, since the workers already fill the cores.
test: qt-libraries $(VENV)/installed-for-development
	OMP_NUM_THREADS=1 QT_QPA_PLATFORM=offscreen $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/installed-for-development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

check-install: qt-libraries $(VENV)/installed-for-development
	sh .ci/check-install $(BIN)

# Lock the latest release of every dependency, for Linux, Windows and macOS.
lock: $(VENV)/python-$(PYTHON_VERSION)
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --upgrade --no-annotate \
		--python $(BIN)/python --custom-compile-command "make lock" --output-file constraints.txt

qt-libraries:
	@sh scripts/qt-libraries.sh

$(VENV)/python-$(PYTHON_VERSION):
	@PYTHON="$(PYTHON)" sh scripts/create-venv.sh $(VENV) $(PYTHON_VERSION)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt uv
	@touch $@

$(VENV)/installed: pyproject.toml constraints.txt $(VENV)/python-$(PYTHON_VERSION)
	@echo "Installing mwcam into $(VENV). The first installation downloads about 3 GB on Linux."
	$(INSTALL) --compile-bytecode -e ".[medical,movie,stl,touchstone,train]"
	@touch $@

$(VENV)/installed-for-development: pyproject.toml constraints.txt $(VENV)/python-$(PYTHON_VERSION)
	@echo "Installing mwcam and its test tools into $(VENV). The first installation downloads about 3 GB on Linux."
	$(INSTALL) -e ".[test,lint]"
	@touch $@ $(VENV)/installed
