def test_it_names_both_sides_and_exits_by_the_verdict(project):
    project.judge(exact=True)
    project.plan("true", selection={"rule": None})
    project.write({"src/value": "8\n"})
    assert "0 is HEAD, and 1 is the working tree" in project.call("compare", "HEAD").stdout
    project.write({"src/value": "12\n"})
    assert project.json("compare", "HEAD", "--not-worse", status=1)["verdict"] == "worse"
