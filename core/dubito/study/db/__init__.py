"""The database: its connection, tables, lock and backups."""
