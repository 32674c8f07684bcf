"""What a trained model reads, and what each input column does to its answers.

    effects      each row's effects by column, which add up to its score
    importance   how much the model's held-out error rests on each column
    inputs       the columns with their types and levels, for a form

`effects` chooses a method for the model: `linear`, `additive` or `network`. Each measures from the
average training row of `columns`, and `ranking` keeps the largest.
"""
