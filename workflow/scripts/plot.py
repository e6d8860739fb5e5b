from job import running

with running(snakemake):
    from pipeline.plots.comparison import plot_comparison
    from pipeline.plots.style import save
    from pipeline.study.tables import gather, with_complexity

    figure = plot_comparison(with_complexity(gather(snakemake.params.parts)))
    for path in snakemake.output:
        save(figure, path)
