"""The work that keeps a store in order, and that no request asks for.

The `reaper` runs twice a second. It requeues the jobs of dead workers, and through `waiting` it
looks after queued jobs. The `janitor` runs every few minutes, removes files that have no record,
and applies `retention`. `backup` writes all records and files to one zip file, and `restore` reads
that into an empty install. `sweeps` has each sweep looked at when it is due. `upgrade` completes
the records that an earlier release stored.

All of them work through `fityard.store`, which imports nothing from here.
"""
