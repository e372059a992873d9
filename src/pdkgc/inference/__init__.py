"""Answers from a trained model. Evaluation, prediction and discovery all rank through `Ranker`."""
