from . import pipeline
from .sources.opening import open_source, InputOptions
def find_label_issues(labels, pred_probs, filter_by="prune_by_noise_rate", threshold="mean", n_jobs=None, **kw):
    local = pipeline.Local(open_source(labels, pred_probs, InputOptions(threads=n_jobs)))
    joint = pipeline.count_joint(local, threshold)
    return local.mask(pipeline.select(local, joint, method=filter_by, **kw))
