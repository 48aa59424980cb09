"""What the labels of a table's columns say about them. Patterns match a label's `word`."""

import re
import string
from collections import Counter
from collections.abc import Sequence

from daskgrn.io.text import word

_AUTHORITY = "ensembl|entrez|hgnc|hugo|mgi|ncbi|refseq|uniprot|external|official|systematic"
_KIND = "gene|symbol|probe|probeset|transcript|isoform|feature|locus|locustag|orf|protein"
_GENE = re.compile(
    rf"({_AUTHORITY})?({_KIND})s?(stable|short)?(id|name|symbol)?s?(version)?"
    rf"|({_AUTHORITY})(id|name)?|(tracking|target|phenotype|tx)id|tracking|target"
    r"|idref|(hybridization|compositeelement|reporter)ref"
)
_SAMPLE = re.compile(
    r"(sample|cell|cellline|barcode|patient|subject|condition|experiment|obs|time|timepoint)s?"
    r"(id|name|barcode)?s?|(model|depmap)id|bcwells"
)
_TIME = re.compile(r"time(point)?s?(min|h|hr|d)?|(time)?(tmin|minute|hour|day)s?")
_NEUTRAL = re.compile(r"|id|name|index|rownames?|unnamed0|indexlevel0|nulldaskindex")
_PLACE = re.compile(r"(gene)?(chr|chrom|chromosome|seqname|contig|scaffold|strand)(s|name)?")
_PROPERTY = re.compile(
    r"(gene|tx|transcript|exon|exonic|cds|chrom|eff|effective)?"
    r"(length|len|size|copies|start|end|stop|width|description|(bio)?type)(bp|kb|pos|position)?"
    r"|gweight|gorder|classcode|(tss|nearestref|tax)id"
)
_ANNOTATION = re.compile("|".join(known.pattern for known in (_GENE, _PLACE, _PROPERTY)))
# These may also name a sample, such as the first and last of a time course.
_VAGUE = re.compile(rf"start|end|stop|width|len|size|type|tracking|target|({_KIND})s?")
_ABOUT_SAMPLES = re.compile(
    r"n(count|feature)(rna|sct|adt|hto|atac|spatial|originalexp)?|n(umis?|reads)"
    r"|(log1p|log10)?(n|num|total)(counts|genes|features|reads|umis?)(bycounts|mt|ribo|hb)?"
    r"|(percent|pct|fraction)(counts)?(mt|mito|rb|ribo|hb|ercc|intop\d+genes)"
    r"|mito(ratio|percent|fraction)|lib(rary)?size|(size|norm)factors?|(sequencing)?depth"
    r"|(s|g2m|doublet)score|(rna|sct|integrated|originalexp|w)snnres\d+|(seurat)?clusters?|leiden|louvain|(orig)?ident"
    r"|(umap|tsne)[123]|(dpt)?pseudotime|time(point)?|days?|hours?|age|sex|gender|dose|stage"
    r"|(batch|replicate|donor|patient|subject|sample|cell|plate|lane|group)(id|number)?"
    r"|mean|average|median|eweight|eorder|condition|treatment|genotype|tissue|celltype|phase|label|class"
)
_STATISTIC = re.compile(
    r"(base|row)?(mean|average|avg|median|sum|stdev|variance)s?(expr|expression)?|aveexpr"
    r"|log(2|10)?(fc|foldchange|cpm)|foldchange|lfcse|padj|fdr|adjp|[pq]val(ue)?"
    r"|.*(conf(lo|hi)|ci(lower|upper)(bound)?|pval(ue)?|padj|stderr)|detection"
    r"|(gene|percent(age)?(gene)?)gc(content)?|gc(content|percent)|coverage|position"
)
_GENE_ID = re.compile(
    r"(.*[|_ ])?(ENS[A-Z]*[GT]\d{6,}|FBgn\d{7}|WBGene\d{8}).*|AT[1-5CM]G\d{5}(\.\d+)?"
    r"|Y[A-P][LR]\d{3}[CW](-[A-Z])?|[NX][MR]_\d{6,}(\.\d+)?|\d+(_[a-z])?_at|ILMN_\d{7}"
    r"|A_\d\d_P\d+|[\w?.-]+(\|\d+| \(\d{3,}\))"
)
_GENE_FAMILY = re.compile(
    r"(RP[LS]|MRP[LS]|ZNF|ZFP|TMEM|CCDC|LINC|KRT|USP|DDX|RNF)\d+[A-Z]?"
    r"|SLC\d+A\d+|C\d+ORF\d+|NDUF[ABSV]\d+|HOX[A-D]\d+",
    re.I,
)
_SAMPLE_ID = re.compile(
    r"(TCGA|GTEX|TARGET)[-._]\w+[-._].+|ACH[-.]\d{6}|(GSM|[SED]R[RXS]|SAM[NED]A?)\d{3,}.*"
    r"|(.*[^A-Za-z])?[ACGT]{12,}([^A-Za-z].*)?|.+\.(bam|sam|cel|CEL)(\.gz)?"
)
# These may also name a sample, so they count only right after another statistic.
_SHORT_STATISTICS = frozenset(
    ["stat", "t", "b", "sd", "std", "se", "sem", "cv", "var", "min", "max"]
)
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation + " ")
_SAMPLED_NAMES, _LONGEST = 300, 200


def names_genes(label: object) -> bool:
    return bool(_GENE.fullmatch(word(label)))


def names_samples(label: object) -> bool:
    return bool(_SAMPLE.fullmatch(word(label)))


def names_times(label: object) -> bool:
    return bool(_TIME.fullmatch(word(label)))


def heads_names(label: object) -> bool:
    """Whether a first column with this label holds names, even if they look like numbers."""
    known = any(pattern.fullmatch(word(label)) for pattern in (_GENE, _SAMPLE, _TIME, _NEUTRAL))
    return known or str(label).lower().endswith(("_id", " id", ".id"))


def is_place(label: object) -> bool:
    return bool(_PLACE.fullmatch(word(label)))


def is_property(label: object) -> bool:
    """Whether it is a gene's place, length or kind, as featureCounts' Start is."""
    return is_place(label) or bool(_PROPERTY.fullmatch(word(label)))


def annotation_among(labels: Sequence[str], after_names: bool = True) -> set[int]:
    """The positions of those that describe genes: vague ones only first, or with a chromosome."""
    found = [at for at, label in enumerate(labels) if _ANNOTATION.fullmatch(word(label))]
    placed = any(is_place(labels[at]) for at in found)
    return {
        at
        for n, at in enumerate(found)
        if placed or (after_names and n == at) or not _VAGUE.fullmatch(word(labels[at]))
    }


def may_name(label: object) -> bool:
    """Whether a column of text may hold names. GCT has the symbols under Description."""
    return word(label) == "description" or not is_property(label)


def facts_among(names: Sequence[str]) -> list[int]:
    """The positions of facts about each sample, such as Seurat's nCount_RNA. But lanE is a gene."""
    # In one text, since this looks at every gene.
    text = "\n".join(name.replace("\n", "") for name in names).lower()
    words = text.translate(_NO_PUNCTUATION).split("\n")
    known = set(filter(_ABOUT_SAMPLES.fullmatch, words))
    found = (at for at, label in enumerate(words if known else ()) if label in known)
    return [at for at in found if not re.fullmatch("[a-z]{3}[A-Z]", names[at])]


def statistics_among(labels: Sequence[str]) -> set[int]:
    """The positions of figures for each gene, such as a mean or a confidence limit."""
    words = [word(label[:_LONGEST]) for label in labels]
    found = {at for at, label in enumerate(words) if _STATISTIC.fullmatch(label)}
    for at in sorted(found):
        while at + 1 < len(words) and at + 1 not in found and words[at + 1] in _SHORT_STATISTICS:
            found.add(at := at + 1)
    return found


def look_like_genes(names: Sequence[str]) -> bool:
    """Whether most are gene identifiers, or several are from the large families of symbols."""
    some = _spread(names)
    in_families = len({name[:3] for name in filter(_GENE_FAMILY.fullmatch, some)})
    return in_families >= 3 or 2 * len([*filter(_GENE_ID.fullmatch, some)]) > len(some)


def look_like_samples(names: Sequence[str]) -> bool:
    """Whether most are barcodes, accessions or the names of sequencing files."""
    some = _spread(names)
    return 2 * len([*filter(_SAMPLE_ID.fullmatch, some)]) > len(some)


def _spread(names: Sequence[str]) -> list[str]:
    return [name[:_LONGEST] for name in names[:: 1 + len(names) // _SAMPLED_NAMES]]


def shape(name: str) -> str:
    """What the names of one series share: S1 and S20 have the same shape."""
    return "#sample" if _SAMPLE_ID.fullmatch(name[:_LONGEST]) else re.sub(r"\d+", "#", name)


def odd_ones(names: Sequence[str]) -> list[int]:
    """Where nearly all names are in series, the positions near either end of those that are not."""
    near = [at for part in (range(len(names))[:50], range(len(names))[50:][-50:]) for at in part]
    shapes = [shape(names[at]) for at in near]
    sizes = Counter(shapes)
    odd = [at for at, one in zip(near, shapes, strict=True) if sizes[one] == 1]
    return odd if len(odd) <= min(10, len(near) // 3, len(near) - 4) else []
