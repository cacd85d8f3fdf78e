"""Which commands test, build, lint or type-check."""

import pytest
from ctxstats.events.shell.analysis import analyse

VERIFYING = """
pytest -x
CI=1 sudo -u me env A=b time timeout -k 5 60 .venv/bin/pytest 2>&1 | tail
uv run --with x --frozen python3.12 -X dev -m pytest
poetry run mypy .
"$VENV/bin/ruff" check
ruff format --check
python manage.py test
python tests/test_cart.py
npm test
npm --prefix web run test:unit
npx -y tsc --noEmit
pnpm --filter web exec vitest run
pnpm lint
yarn jest
yarn workspace web run build
bun test
node --test
npx playwright test
bundle exec rspec
rtk cargo +nightly clippy
rtk test go vet ./...
./gradlew :app:testDebugUnitTest
mvn -q clean package
dotnet build
make
make -j 4 -C src check
just lint
cmake --build out
./check.sh
bash scripts/run_tests.sh
bash -lc 'cd web && npm run build'
out=$(go test ./...)
time (cargo test)
"""
OTHER = """
pytest --version
cargo test --help
pytest --collect-only
pip install pytest
python -m pip install mypy
command -v pytest
echo pytest
git commit -m 'make test'
test -f a
cat check.sh
ruff format
npm ci
npm install jest
npm run dev
npm run latest
npx playwright install
make clean
make -n test
just
go run .
python app.py test
./checkout.sh
"""


@pytest.mark.parametrize("command", VERIFYING.strip().splitlines())
def test_verifies(command):
    assert analyse(command, "/p").verifies


@pytest.mark.parametrize("command", OTHER.strip().splitlines())
def test_does_not_verify(command):
    assert not analyse(command, "/p").verifies
