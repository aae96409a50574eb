"""Recipes, the trainer and run folders.

From YAML to objects: document → checking, values → recipe → components, registry → model.
Data:                 datasets, texts, unlabelled, batches.
Training:             trainer → loop → phase → objective, pretraining, updates; selection, transfer, language.
Reading:              run → decoding → readings, taggings; evaluation → metrics; tuning.
Files:                folder, storage, checkpoint, journal, curves, filters.
The machine:          team, devices, progress.
"""
