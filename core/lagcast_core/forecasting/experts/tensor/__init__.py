"""What is learnt across series, by low-rank tensor regression."""
