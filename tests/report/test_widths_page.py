from report.trees import make_comparison, make_dataset, make_diagnostics

import bnn_vs_gp as bg


def test_a_width_study_marks_unconverged_widths_in_its_table_and_figures(monkeypatch):
    data = make_dataset()
    comparisons = {
        5: make_comparison(data, diagnostics=make_diagnostics(False, "The budget ended.")),
        10: make_comparison(data, evidence=(-8.0, -3.0, False)),
        20: make_comparison(data),
    }
    monkeypatch.setattr(
        "bnn_vs_gp.studies.width_study.run_comparison",
        lambda net, *_, **__: comparisons[net.width],
    )
    study = bg.width_study(bg.Network(), data, list(comparisons), progress=False)
    header, cells, _ = study.page().sections[0].blocks[0].build_grid()
    marked = [
        [name for name, cell in zip(header, row, strict=True) if "†" in cell.text] for row in cells
    ]
    assert marked == [header[2:5], ["Log evidence difference"], []]
    assert "† Not converged" in study.summary()
    for name, expected in {"gap": [5], "log_evidence_difference": [5, 10]}.items():
        (unfilled_markers,) = (
            c for c in study.plot(name).axes[0].containers if c.get_label() == "Not converged"
        )
        assert list(unfilled_markers.lines[0].get_xdata()) == expected


def test_widths_too_close_to_label_get_ticks_at_round_numbers(monkeypatch):
    data = make_dataset()
    comparison = make_comparison(data)
    monkeypatch.setattr("bnn_vs_gp.studies.width_study.run_comparison", lambda *_, **__: comparison)
    study = bg.width_study(bg.Network(), data, [8, 40, 41, 90], progress=False)
    ticks = study.plot("gap").axes[0].get_xticks()
    assert [tick for tick in ticks if 8 <= tick <= 90] == [10, 20, 50]
