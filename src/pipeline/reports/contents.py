"""The files in each kind of folder; docs/fitted-network.md and docs/comparing.md describe them."""

from pipeline.data.folders import Results

FIT_RESULTS = Results(
    "fit",
    record="fit.json",
    always=(
        "edges.csv", "edges.parquet", "nodes.csv", "nodes.parquet", "network.graphml",
        "network.png", "network.pdf", "network.svg", "matrix.svg", "layout.csv", "report.html",
        "fit.json",
    ),
    sometimes=(
        "pairs.csv", "pairs.parquet", "stability.csv", "stability.parquet",
        "model_edges.csv", "model_nodes.csv", "node_comparisons.csv", "case_drop.csv",
        "intervals.svg", "centrality.svg", "node_comparisons.svg", "case_drop.svg", "fit_check.svg",
    ),
)  # fmt: skip

COMPARE_RESULTS = Results(
    "comparison",
    record="compare.json",
    always=(
        "pairs.csv", "nodes.csv", "strengths.csv", "group_edges.csv", "group_nodes.csv",
        "layout.csv", "networks.png", "networks.pdf", "networks.svg", "differences.png",
        "differences.pdf", "differences.svg", "report.html", "compare.json",
    ),
)  # fmt: skip
