"""Reading examples and inputs from CSV, TSV, xlsx, JSON, JSON Lines and Python objects.

`source` opens a file and gives each row as a `FieldRow`, with the help of `table` and `workbook`.
`layout` chooses the columns. `examples` then makes each row an `Example`, and `inputs` a question.
"""
