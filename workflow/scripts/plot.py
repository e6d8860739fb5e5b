from job import running

with running(snakemake):
    from pipeline.plots.experiment_figure import plot_experiment
    from pipeline.plots.style import save
    from pipeline.study.result_tables import Tables

    figure = plot_experiment(Tables(snakemake.params.parts), **snakemake.params.figure)
    for path in snakemake.output:
        save(figure, path)
