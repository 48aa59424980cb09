// The section that scores the network against a gold standard.
function showAccuracy() {
  const { gold } = data.accuracy;
  const part = chosenGroup();
  const scores = data.accuracy.scores[part];
  byId("accuracy-title").textContent = `Accuracy${inGroup(part)} against ${gold}`;
  byId("pr").hidden = byId("roc").hidden = typeof scores === "string";
  const sentences = typeof scores === "string" ? [scores] : whatWasJudged(scores);
  byId("judged").replaceChildren(...sentences.map((text) => element("p", {}, text)));
  if (typeof scores === "string") return;

  const {
    auprc,
    auroc,
    chance,
    ranked_pairs: ranked,
    ranked_true_edges: found,
    true_edges: all,
  } = scores;
  const area = d3.format(".3r");
  const against = `Against ${gold} (${counted(all, "edge")})${inGroup(part)}`;
  const isCut = scores.unranked_pairs > 0;
  showFigure(byId("pr"), "precision and recall", (...size) =>
    describeCurve(
      {
        title: `${against}: AUPRC ${area(auprc)}, where chance is ${area(chance)}`,
        points: scores.pr,
        chance: [
          [0, chance],
          [1, chance],
        ],
        end: isCut && ranked && [found / all, found / ranked],
        x: "Recall: the share of the gold that is found",
        y: "Precision: the share that is known",
      },
      ...size,
    ),
  );
  showFigure(byId("roc"), "ROC", (...size) =>
    describeCurve(
      {
        title: `${against}: AUROC ${area(auroc)}, where chance is 0.5`,
        points: scores.roc,
        chance: [
          [0, 0],
          [1, 1],
        ],
        end: isCut && [(ranked - found) / (scores.judged_pairs - all), found / all],
        x: "False positive rate",
        y: "True positive rate",
      },
      ...size,
    ),
  );
}

function whatWasJudged(scores) {
  const {
    true_edges: all,
    judged_pairs: judged,
    unranked_pairs: unranked,
    prior_pairs: prior,
  } = scores;
  const why = edges.limit ? `the run kept only ${edges.limit}` : "the table lacks them";
  return [
    `The gold standard has ${counted(all, "edge")} among the ${whole(judged)} ${scores.undirected ? "undirected" : "directed"} pairs that are judged.` +
      ` The network ranks ${whole(scores.ranked_pairs)} of those pairs, with ${whole(scores.ranked_true_edges)} of the edges.`,
    unranked &&
      `The ranking is cut: ${counted(unranked, "judged pair")} tie for last place, as ${why}, or they scored 0, or a gene` +
        " was dropped. Past the dot the curves show only chance. To rank more pairs, infer with --top all.",
    (prior || priorMarks) &&
      `Edges from the prior get no credit: ${counted(prior ?? 0, "pair")} of the prior are left out of the judging.`,
  ].filter(Boolean);
}

function describeCurve({ title, points, chance, end, x, y }, width, slideHeight) {
  const axis = { domain: [0, 1], labelAnchor: "center", labelArrow: "none", ticks: 5, grid: true };
  const marks = [
    Plot.line(chance, { stroke: COLOURS.plain, strokeDasharray: "4 3" }),
    Plot.line(points, { stroke: COLOURS.negative, strokeWidth: 2, className: "curve" }),
    Plot.dot(end ? [end] : [], { r: 5, fill: COLOURS.ink }),
  ];
  const legend = [
    { label: "The network", line: true, colour: COLOURS.negative },
    { label: "Chance", line: true, dashed: true },
    end && { label: "Where the ranking is cut", symbol: d3.symbolCircle, colour: COLOURS.ink },
  ].filter(Boolean);
  const height = slideHeight ? slideHeight - 48 : 360;
  const margins = { marginTop: 10, marginLeft: 52, marginBottom: 42 };
  return {
    title,
    legend,
    plot: { width, height, ...margins, marks, x: { ...axis, label: x }, y: { ...axis, label: y } },
  };
}
