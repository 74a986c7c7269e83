"""Imported last by the server from which jobs are forked, so that each starts with its code."""

import gc
from pkgutil import resolve_name

from knockon.workers.catalogue import JOBS

for function in JOBS.values():
    resolve_name(function)

# Else each job's first full collection would walk, and so copy, all that was imported.
gc.freeze()
