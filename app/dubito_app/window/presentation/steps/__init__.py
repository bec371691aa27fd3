"""The steps from which each guided tour is put together."""
