"""Limits on input. `docs/reference/limits.md` states them."""

MIB = 2**20

COLUMNS = 100_000
HEADER_ROW = 100_000
LINE_BYTES = 16 * MIB
EXPANSION = 250
EXPANSION_FREE_BYTES = 128 * MIB
"""An archive may grow to this size whatever its ratio."""
JSON_BYTES = 1024 * MIB
JSON_DEPTH = 100
LOG_COLUMNS = 200
"""Keys of a run's metadata that become columns."""
LOG_CELL_CHARACTERS = 200
SHEET_CELLS = 100_000_000
EXPRESSION_CHARACTERS = 10_000
EXPRESSION_BRACKETS = 25
EXPRESSION_DEPTH = 100
EXPRESSION_OPERATIONS = 20_000
"""Counted after `in`, `between` and chains are written out."""
