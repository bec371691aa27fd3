"""The menus, toolbar and keys."""
