"""Connect Four's compiled search. The Kaggle file includes all of it but `searcher.py`."""
