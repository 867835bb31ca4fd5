"""From pattern files to predictions: python prpd.py [LABELLED NEW]. With no folders, it simulates both."""

import logging
import sys

import ctds

logging.basicConfig(format="%(message)s")
labelled, new = sys.argv[1:] or (
    ctds.prpd_simulate("synthetic/labelled", 400).folder,
    ctds.prpd_simulate("synthetic/new", 40, noise=2, seed=1).folder,
)

if test := ctds.prpd_train(labelled, "defects.safetensors", minutes=1).test:
    print(f"Accuracy {test.accuracy:.2f}, from {test.interval[0]:.2f} to {test.interval[1]:.2f}. Recall: {test.recall}")

result = ctds.prpd_predict("defects.safetensors", new, least_certain=True, out="predictions.csv")
print("Label these next:")
for one in result.predictions[:5]:
    print(f"  {one.source}: {one.class_name}, {'unfamiliar' if one.unfamiliar else format(one.confidence, '.0%')}")
