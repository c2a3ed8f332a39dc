PYTHON ?= python3
BIN := .venv/bin
export AUDIO

.PHONY: demo test lint bench clean

demo: .venv/.installed
	$(BIN)/python tools/demo.py "$$AUDIO"

# Each worker keeps a core busy, so further threads of NumPy or PyTorch would only spin.
test: .venv/.installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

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
