"""Define answer types, read an answer from a reply, and compare it with the expected one.

Start with `types`. `declared` and `infer_type` choose a type, `conform` puts the examples in its
form, and `grading` reads a reply by it. The other modules serve these.
"""
