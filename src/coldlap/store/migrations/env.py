"""Runs the migrations inside the transaction that `store.upgrade` holds."""

from alembic import context

from coldlap.store.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
