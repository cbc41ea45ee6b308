"""Running a Hugging Face chat model on this machine, with OpenVINO GenAI."""

import os

# Importing openvino would otherwise report to its makers, and leave an id in the home folder.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
