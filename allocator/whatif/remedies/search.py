"""Every kind of remedy, in the order in which an operator would want them."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from allocator.engine import Engine
from allocator.kube.attempt import Attempt, Placer
from allocator.model.cluster import Cluster
from allocator.model.errors import InputError
from allocator.model.job import Job
from allocator.model.plan import Verdict
from allocator.model.progress import Progress
from allocator.model.reason import Code
from allocator.model.words import gettext_noop as _
from allocator.model.words import say
from allocator.whatif.inventory import job_for
from allocator.whatif.offers import Offer
from allocator.whatif.remedies.edits import Line, Variant
from allocator.whatif.remedies.growth import add_nodes, raise_quota
from allocator.whatif.remedies.moves import move
from allocator.whatif.remedies.relax import all_relaxed, relaxations
from allocator.whatif.remedies.remedy import Remedy, Step, fits
from allocator.whatif.remedies.repairs import repair, uncordon
from allocator.whatif.remedies.reshape import reductions, reshapings

SEVERAL_EDITS = Code("remedy-several-edits", _("Loosen {count} rules in the manifest."))
BOTH = Code("remedy-both", _("{first} Then {then:clause}."))
ALREADY_FREE = Code("remedy-none-needed", _("Nothing needs to move: {count:# whole node is|# whole nodes are} free."))

KEEPING_THE_JOB = (uncordon, raise_quota, move, repair)
MOST_OF_A_KIND = 3
LINE_EFFORT = 20_000  # nodes times variants tried of one line


def remedies(cluster: Cluster, job: Job, progress: Progress | None = None) -> list[Remedy]:
    """Best first: what leaves the job as it is and takes one command, then moves and repairs, then edits, then buying.

    A job that is placed, or that Ringside cannot plan, has none.
    """
    engine = Engine(cluster)
    attempt, placer = engine.place(job), engine.placer(job)
    if attempt.verdict in (Verdict.PLACED, Verdict.UNSUPPORTED) or not job.npu_pods:
        return []
    searches = [_edits(cluster, job, attempt)]
    if isinstance(placer, Placer):
        searches[:0] = [search(cluster, job, placer) for search in KEEPING_THE_JOB]
        searches.append(add_nodes(cluster, job, placer))
    found: list[Remedy] = []
    for done, search in enumerate(searches):
        if progress:
            progress(done / len(searches))
        found += search
    return found or list(islice(_edit_and_more(cluster, job, attempt), 1))


def _edits(cluster: Cluster, job: Job, attempt: Attempt) -> Iterator[Remedy]:
    def working(lines: Iterable[Line]) -> list[Remedy]:
        firsts = (next((one for one in _valid(cluster, line) if fits(cluster, one.job)), None) for line in lines)
        return [_edited(cluster, variant) for variant in islice(filter(None, firsts), MOST_OF_A_KIND)]

    reshaped = working(reshapings(cluster, job, attempt.verdict is Verdict.INVALID))
    relaxed = working(relaxations(cluster, job, attempt.attempted)) or working([all_relaxed(cluster, job)])
    yield from reshaped + relaxed
    if not reshaped:
        yield from working(reductions(job, attempt.attempted))[:1]


def _edit_and_more(cluster: Cluster, job: Job, attempt: Attempt) -> Iterator[Remedy]:
    """The nearest job that the scheduler accepts may still need room."""
    lines = reshapings(cluster, job, invalid=True) + relaxations(cluster, job, attempt.attempted)
    for variant in (variant for line in lines for variant in islice(_valid(cluster, line), 1)):
        placer = Engine(cluster).placer(variant.job)
        assert isinstance(placer, Placer)
        first = _edited(cluster, variant)
        for then in (one for search in (*KEEPING_THE_JOB, add_nodes) for one in search(cluster, variant.job, placer)):
            summary = BOTH(first=first.summary, then=then.summary)
            yield replace(then, kind=first.kind, summary=summary, steps=first.steps + then.steps, proven=False)


def _valid(cluster: Cluster, line: Line) -> Iterator[Variant]:
    engine = Engine(cluster)
    valid = (variant for variant in line if isinstance(engine.placer(variant.job), Placer))
    return islice(valid, max(4, LINE_EFFORT // max(len(cluster.nodes), 1)))


def _edited(cluster: Cluster, variant: Variant) -> Remedy:
    texts = variant.texts
    summary = SEVERAL_EDITS(count=len(texts)) if len(texts) > 1 else texts[0]
    return Remedy(kind=variant.kind, summary=summary, cluster=cluster, job=variant.job, steps=tuple(map(Step, texts)))


def free_nodes(cluster: Cluster, offer: Offer, count: int, progress: Progress | None = None) -> Remedy | None:
    """The cheapest moves after which `count` of the offer's nodes are wholly free, or None if none were found."""
    if not 1 <= count <= len(offer.nodes):
        raise InputError(say(_("The number of nodes to free must be from 1 to {most}."), most=len(offer.nodes)))
    if not offer.units:
        raise InputError(say(_("{offer} has no whole chips to ask for."), offer=offer.label()))
    if progress:
        progress(0)
    job = job_for(offer, offer.whole(offer.chips_per_node), count)
    # The question is about nodes, so the stand-in job is given a queue that limits nothing.
    if cluster.queues and job.queue not in cluster.queues:
        job = replace(job, queue=max(cluster.queues.values(), key=lambda queue: not queue.capability).name)
    if fits(cluster, job):
        return Remedy(kind="move", summary=ALREADY_FREE(count=count), cluster=cluster, job=job, proven=True)
    placer = Engine(cluster).placer(job)
    return next(move(cluster, job, placer), None) if isinstance(placer, Placer) else None
