"""What a portfolio is: its tables, its files, and one definition of each thing that is counted."""
