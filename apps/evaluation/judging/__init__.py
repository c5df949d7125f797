"""When the judges run, and what becomes of their answers.

`queue` is the background work; `on_demand`, `jobs`, `history`, `estimates` and `trial` are what people ask for.
"""
