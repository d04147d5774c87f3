"""A shader as data: types, operations, and a tree of control flow over them."""
