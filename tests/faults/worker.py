"""A worker that commits in small steps, so that a small portfolio can be caught half written.

Each job's process imports this module anew, and so gets the same sizes.
"""

from graphstore import columns, transactions
from knockon.cli import main

transactions.COMMIT_CELLS, columns.BATCH_ROWS = 1_500, 100

if __name__ == "__main__":
    main()
