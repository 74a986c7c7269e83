"""A worker that commits in small steps, so that a small portfolio can be caught half written.

Each job's process imports this module anew, and so gets the same sizes.
"""

from knockon.cli.app import main
from knockon.graphstore import columns, writer

writer.COMMIT_CELLS, columns.BATCH_ROWS = 1_500, 100

if __name__ == "__main__":
    main()
