PYTHON ?= python3
BIN := .venv/bin
export AUDIO

.PHONY: demo test lint bench clean

demo: .venv/.installed
	$(BIN)/python tools/demo.py "$$AUDIO"

test: .venv/.installed
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed
	$(BIN)/python tools/bench.py $${AUDIO:+--audio "$$AUDIO"} $(BENCH)

clean:
	rm -rf .venv build dist .mypy_cache .pytest_cache .ruff_cache

# pesq builds from source. Where it cannot, everything else still works and says what it skipped.
.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip install --quiet --editable '.[pesq]' || echo "pesq did not build, so PESQ is skipped."
	touch $@
