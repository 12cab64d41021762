# `sam build` runs this. Its default builder would ship this folder whole, and no bytecode.

# Bytecode is good only for the version that made it, so this must match the functions' Runtime.
PYTHON ?= python3.13
OUT = "$(ARTIFACTS_DIR)"

.SILENT:

build-HttpFunction build-BuilderFunction build-LocalFunction:
	$(PYTHON) --version || { echo "sam build needs python3.13 on PATH, or --use-container."; exit 1; }
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile --no-deps \
		--only-binary=:all: --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
		--requirement requirements.txt --target $(OUT)
	rm -rf $(OUT)/bin $(OUT)/lxml/includes
	find waypost -type f ! -name '.*' ! -path 'waypost/cli/*' ! -name __main__.py ! -name asgi.py \
		\( -name '*.py' -o -path '*/templates/*' -o -path 'waypost/demo/*' \) \
		| tar -cf - -T - | tar -xf - -C $(OUT)
# The code folder is read-only on Lambda, and a zip does not keep the times that a .pyc checks.
	$(PYTHON) -m compileall -q -j 0 -f --invalidation-mode unchecked-hash -s $(OUT) -p /var/task $(OUT)
