"""The result of a run as data: `result.json`, and all that any report may draw on."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Outcome = Literal["found", "gradual", "no-regression", "inconclusive", "compared"]
Verdict = Literal["slower", "faster", "same", "unclear"]
Seeking = Literal["slowdown", "fix"]
StageKind = Literal["releases", "commits", "packages"]
CulpritKind = Literal["code", "packaging", "interpreter"]
Ending = Literal["timed out", "failed", "left out"]
# Whole runs, one after another; set up at once and then timed one after another; or swapped every 2 ms,
# from the timed part on or from the start.
Way = Literal["whole", "queued", "turns", "turns throughout"]
Basis = Literal["parent", "undo"]

# Stands for a secret. A word in a shell, an address and Python alike, so that whatever held one still parses.
REDACTED = "__REDACTED__"
BUILT_IN = ("wall", "cpu", "memory")  # the metrics that every run has, whatever it prints
LOCAL_BUILD = "(local build)"  # ends the pin of a package that was built from files on the machine

# `verify` hands these to git, uv and the file system, so none may pass for an option or leave its folder.
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]*"
_PART = r"([^/.\x00-\x1f]|\.[^/.\x00-\x1f]|\.\.[^/\x00-\x1f])[^/\x00-\x1f]*"  # anything but . and ..
Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]
Name = Annotated[str, Field(pattern=rf"^{_NAME}$")]
PackageText = Annotated[str, Field(pattern=rf"^({_NAME}( ?\[[A-Za-z0-9._, -]*\])?)?$")]
Argument = Annotated[str, Field(pattern=r"^([^-\x00-\x1f][^\x00-\x1f]*)?$")]
RelativePath = Annotated[str, Field(pattern=rf"^{_PART}(/{_PART})*$")]
Variable = Annotated[str, Field(pattern=r"^[^=\x00]+$")]
Count = Annotated[int, Field(gt=-(10**12), lt=10**12)]


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True)


class Conditions(BaseModel):
    """The state of the machine around one run. None means that no sensor could tell."""

    waited: float = 0  # seconds of pause before the run
    temperature: float | None = None  # degrees Celsius at its start
    throttled: bool | None = None
    dropped: str = ""  # why the run does not count
    cpu_pressure: float | None = None  # share of the run during which some task waited for a core
    steal: float | None = None  # share of all cores' time that the hypervisor gave to others
    gpu_mhz: float | None = None  # the GPU's typical clock during the run


class Thermal(BaseModel):
    """What cooldown did over a whole investigation."""

    sensors: list[str] = []
    max_temp: float | None = None
    waited: float = 0
    pause: float | None = None  # seconds before each run, fixed or learnt from timings
    notes: list[str] = []


class Machine(BaseModel):
    facts: dict[str, str] = {}  # by label, in display order; from an allow-list


class Metric(Record):
    name: str
    unit: str  # "s", "B", or a rate such as "tokens/s"; "" where the output gave none
    better: Literal["lower", "higher"]


class Effect(Record):
    """Cost after over cost before: above 1 is worse, for rates too."""

    ratio: float
    interval: tuple[float, float]
    p: float
    at_least: bool = False  # the slow side timed out, so the true ratio is further from 1


class MetricEffect(Effect):
    metric: str
    verdict: Verdict


class Comparison(MetricEffect):
    side: Count
    output_differs: bool = False


class Source(Record):
    """Where a source build comes from."""

    repository: Argument  # an address that others can clone, or else its path; "" for a working tree
    commit: Hash | Literal[""]  # "" for a folder that is not in git
    subject: str = ""
    subdirectory: RelativePath | Literal["", "."] = ""
    submodule_at: tuple[RelativePath, Hash] | None = None  # a submodule that was moved to another commit
    uncommitted_changes: bool = False
    branch: str = ""  # of a working tree
    patch: str = ""  # that was applied to the commit


class Undo(Record):
    """The shipped files were changed as from one commit to another."""

    repository: Argument
    older: Hash
    newer: Hash


class Revision(Record):
    """One environment that was tried."""

    id: str
    label: str  # "0.22.1", "750e22b4", "good + 12 upgrades"
    package: PackageText = ""  # with extras; "" for a whole set of pins
    version: Argument = ""
    source: Source | None = None
    undo: Undo | None = None
    yanked: bool = False
    python: Argument = ""
    pins: dict[Name, Argument] = {}  # everything installed, by name
    variables: dict[Variable, str] = {}  # of this side of a comparison alone
    fresh: bool = False  # each of its runs started with no state
    build_seconds: float = 0
    skipped: str = ""  # why it could not be tested
    log_excerpt: str = ""
    log: str = ""  # relative to the output folder


class Unmeasured(Record):
    """A benchmark or a printed metric that gave no value at an end or a side."""

    metric: str
    revision: str
    ending: Ending
    why: str = ""


class Sample(Record):
    revision: str
    block: int  # runs with the same number were made side by side
    purpose: str  # "warm-up" runs and dropped ones count for nothing
    started: float  # seconds into the investigation
    values: dict[str, float] = {}  # by metric, in the metric's unit
    unmeasured: dict[str, Ending] = {}  # the value of one that timed out is a lower bound
    failed: bool = False
    timed_out: bool = False
    cut: bool = False  # ended once it had far outlasted the fast side; it has a rank, and no values
    way: Way = "whole"
    conditions: Conditions = Conditions()


class Point(Record):
    revision: str
    position: Count  # along the stage's history, oldest first
    level: float  # cost over that of the stage's oldest revision, from side-by-side runs


class Stage(Record):
    """One search. In order, the stages are the chain from the user's ends to the culprits."""

    kind: StageKind
    package: str = ""
    before: str  # revision ids
    after: str
    candidates: Count  # releases, commits or differing packages
    curve: list[Point] = []


class FunctionGrowth(Record):
    function: str
    file: str
    before_seconds: float
    after_seconds: float
    touched: bool = False  # the culprit added or changed it
    native: bool = False
    line: str = ""  # "file:number" of its line that grew most, or that calls it if it is native
    code: str = ""  # of that line
    kept: tuple[Count, Count] | None = None  # bytes before and after, in a profile of memory

    @property
    def amounts(self) -> tuple[float, float]:
        return self.kept or (self.before_seconds, self.after_seconds)

    @property
    def unit(self) -> str:
        return "B" if self.kept else "s"

    @property
    def growth(self) -> float:
        return self.amounts[1] - self.amounts[0]


class Frame(Record):
    """Of a flame graph."""

    parent: Count  # its place in the list, or -1
    function: str
    file: str
    amounts: tuple[float, float]  # before and after, with all that it calls, in the profile's unit


class CommitDetails(Record):
    hash: Hash
    subject: str
    date: str = ""
    author: str = ""
    url: str = ""


class Explanation(Record):
    files: list[str] = []
    pull_request: str = ""  # its address, or "#123" where the host is unknown
    new_variables: list[str] = []
    compare_command: str = ""
    profile: list[FunctionGrowth] = []  # the likeliest cause first
    profile_note: str = ""  # the method, or why there is no profile
    frames: list[Frame] = []
    read_files: list[str] = []  # those of `files` that are no code, and that a run opened
    lines: str = ""  # the hunks that an undo isolated or that lie in code which grew, as a diff


class Tested(Record):
    """What `--test` gave on patched code."""

    command: str
    label: str
    passed: bool
    output: str = ""  # its end
    fails_unpatched: bool = False  # tried only where it failed


class Remedy(Record):
    """What `--undo` found for one culprit."""

    target: str = ""  # "the default branch", or what stood in for it
    commit: Hash | Literal[""] = ""  # the target's
    effect: MetricEffect | None = None  # of the patch on the target, or of what mended it
    patch: str = ""
    hunks: tuple[Count, Count] = (0, 0)  # in the patch, and in the whole undo
    output_difference: str = ""
    is_mended: bool = False  # the target is fast without a patch
    mended_by: list[CommitDetails] = []  # several where untestable ones hide which
    note: str = ""
    tests: Tested | None = None


class Culprit(Effect):
    metric: str = ""  # the one that it was found by, and that its figures are of; "" for the result's own
    kind: CulpritKind = "code"
    package: str
    together_with: list[str] = []  # packages without whose change it was seen to be harmless
    moved_with: list[str] = []  # those that could not be tried apart from it, and are not accused
    releases: tuple[str, str] | None = None
    commits: list[Hash] = []
    evidence: Basis = "parent"  # timed against what came before it, or undone on a copy of a wheel
    is_suspect: bool = False  # its undo cannot rule out that a later commit switched its code on
    share: float  # of the gap, on a logarithmic scale
    added_share: float | None = None  # of the time or memory that the gap adds
    before: str  # ids of the two revisions whose comparison decided
    after: str
    commit_details: list[CommitDetails] = []
    missing: bool = False  # `commits` are on the older end's own branch: the step comes from lacking them
    submodule: str = ""  # the path of the submodule that `commits` belong to
    brought_in_by: str = ""  # "jsonschema 4.20.0", or a commit that raised the pin or moved the submodule
    note: str = ""  # what differs in packaging, or why commits were not searched
    bundled: list[str] = []  # the libraries that differ between two published wheels
    metrics: list[MetricEffect] = []  # what it did to every metric
    output_difference: str = ""  # a unified diff
    explanation: Explanation | None = None
    remedy: Remedy | None = None


class Suspect(Record):
    """The narrowest range reached where nothing was confirmed."""

    before: str
    after: str
    candidates: Count
    ratio: float | None = None  # after over before, from runs that only steered


class Advice(Record):
    text: str
    command: str = ""


class AsvSuite(Record):
    patterns: list[str]  # of the benchmarks' names
    folder: RelativePath | Literal[""] = ""  # that holds them; "" until it is found
    timeout: float = 60  # seconds, for one that sets none
    project: str = ""
    configuration_folder: RelativePath | Literal[""] = ""


class StoredWorkload(Record):
    asv: AsvSuite | None = None  # in place of a script or a command
    script: RelativePath | Literal[""] = ""  # its name among `files`; "" for a command
    arguments: list[str] = []  # the script's, or the whole command
    files: dict[RelativePath, str] = {}  # the text of the script and of its modules, by relative path
    sha256: str = ""
    data_files: list[
        str
    ] = []  # other files and folders of the user's that it read; only their names are kept
    reads_input: bool = False  # from its standard input
    redacted: bool = False  # the files or arguments are not quite those that ran
    variables: dict[Variable, str] = {}  # from --env; inherited ones are never stored
    metric_pattern: str = ""
    run_for: Annotated[float, Field(gt=0)] | None = None  # seconds


class Build(Record):
    variables: dict[Variable, str] = {}
    config_settings: list[str] = []
    patches: list[str] = []  # their text
    command: str = ""
    wheel_url: str = ""


class Totals(Record):
    runs: Count = 0
    failed_runs: Count = 0  # of revisions that otherwise ran
    builds: Count = 0
    seconds: float = 0
    build_seconds: float = 0
    run_seconds: float = 0


class Answer(Record):
    """The part of a result that says what was found."""

    schema_version: Literal[1] = Field(default=1, alias="schema")
    outcome: Outcome
    metric: Metric
    metrics: list[Metric] = []
    culprits: list[Culprit] = []
    offsets: list[Culprit] = []
    comparisons: list[Comparison] = []

    seeking: Seeking = "slowdown"
    sides: list[str] = []  # revision ids: good and bad, or the sides of a comparison
    reason: str = ""  # why this outcome, where it is not `found`
    ends: list[MetricEffect] = []  # bad over good, for every metric
    regressions: list[str] = []  # the metrics whose worsening was to be explained
    fixed_in: str = ""  # a later release, or the default branch, that is no longer slow
    unexplained: float | None = None  # the share of the metric's gap that no culprit or offset holds
    suspects: list[Suspect] = []
    output_differences: dict[int, str] = {}  # unified diffs against the first side, by side
    stages: list[Stage] = []
    unmeasured: list[Unmeasured] = []
    gate: Literal["passed", "failed"] | None = None  # with --fail-if-slower, once sides were compared
    explanation: Explanation | None = None  # of the side at which a gate failed
    tests: list[Tested] = []  # of the sides that have a patch
    requirement: str = ""  # that avoids the slowdown today, such as "jsonschema<4.21"
    newest: str = ""  # what is known of the newest release


class Result(Answer):
    """An answer, with all that it rests on."""

    package: PackageText = ""
    notes: list[str] = []
    advice: list[Advice] = []
    min_effect: float = 0.03
    confidence: float = 0.95  # of every interval
    false_blame_bound: float = 0  # the chance of naming an innocent commit; 0 where a culprit is a suspect

    revisions: list[Revision] = []
    samples: list[Sample] = []
    workload: StoredWorkload = StoredWorkload()
    build: Build = Build()
    machine: Machine = Machine()
    thermal: Thermal = Thermal()
    totals: Totals = Totals()
    command: str = ""
    tool_version: str = ""
    finished: str = ""  # ISO 8601, UTC
