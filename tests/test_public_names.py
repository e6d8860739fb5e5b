import re
import subprocess
import sys

import pipeline
from references import ROOT


def test_mypy_sees_each_name_in_a_users_program(tmp_path):
    program = ["import pipeline", *(f"reveal_type(pipeline.{name})" for name in pipeline.__all__)]
    program += ["reveal_type(pipeline.GraphFamily(family='chain').build(4))", "pipeline.misspelt"]
    (tmp_path / "user.py").write_text("\n".join(program))
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    *callables, model = re.findall(r'Revealed type is "(.*)"', output)
    assert len(callables) == len(pipeline.__all__)
    for name, revealed in zip(pipeline.__all__, callables, strict=True):
        assert revealed.startswith(("def ", "Overload(")), name
    assert model == "pipeline.models.model.IsingModel"
    assert 'has no attribute "misspelt"' in output
