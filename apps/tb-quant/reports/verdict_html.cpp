// One page with nothing to fetch. Names enter it only as escaped text, never in its script.
#include <fmt/format.h>
#include <re2/re2.h>

#include <set>

#include "reports/markup.hpp"
#include "reports/verdict_report.hpp"
#include "results/describe.hpp"
#include "results/gaussian.hpp"

namespace tbq {
namespace {

// A tensor stands out when its error is this many times that of Gaussian weights.
constexpr double kStandsOut = 1.25;
constexpr size_t kMostRoles = 24;
constexpr size_t kMostLayerLabels = 32;

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Quantization error</title><style>
body{font:15px/1.45 system-ui,sans-serif;color:#1d2430;background:#fff;max-width:1100px;margin:2em auto;padding:0 1em}
h1{font-size:1.4em;overflow-wrap:anywhere}h2{font-size:1.1em;margin-top:1.8em}
.cards{display:flex;flex-wrap:wrap;gap:1em}.cards div{background:#f2f5f9;border-radius:6px;padding:.6em 1.1em}
.cards b{display:block;font-size:1.35em}.failed{color:#b3261e}
.verdict{font-size:1.1em;border-left:5px solid #2e7d32;padding:.3em .8em}.verdict.failed{border-color:#b3261e}
.grid{width:auto}.grid td,.grid th{text-align:center!important;position:static;border:1px solid #fff;padding:.1em .7em}
.grid th{font-weight:500;white-space:normal}.grid a{color:inherit;text-decoration:none}path{stroke:#1d2430}
svg{width:100%}svg text{font-size:12px;fill:#556}line{stroke:#dde2e9}
rect{fill:#4c78a8}rect.high{fill:#d9661f}rect:hover{fill:#1d2430}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
td,th{padding:.25em .6em;text-align:right;border-bottom:1px solid #e6eaf0;white-space:nowrap}
td:nth-child(2),th:nth-child(2){text-align:left;white-space:normal;overflow-wrap:anywhere}
th{position:sticky;top:0;background:#f2f5f9}tr.high,tr:target{background:#fdf0e6}tr{scroll-margin-top:3em}
th button{all:unset;cursor:pointer}th button:focus-visible{outline:2px solid #4c78a8}
th[aria-sort=ascending] button:after{content:" \25b2"}th[aria-sort=descending] button:after{content:" \25bc"}
</style></head><body>
)";

constexpr const char* kTail = R"(<script>
const heads = [...document.querySelectorAll("#all th")], body = document.querySelector("#all tbody");
heads.forEach((head, column) => head.onclick = () => {
  const sign = head.getAttribute("aria-sort") === "descending" ? 1 : -1;
  heads.forEach(other => other.removeAttribute("aria-sort"));
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (a, b) => "n" in a.dataset ? a.dataset.n - b.dataset.n
      : a.textContent.localeCompare(b.textContent, "en", {numeric: true});
  [...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column]))
      .forEach(row => body.append(row));
});
</script></body></html>
)";

class Page {
 public:
  explicit Page(const Verdict& verdict) : verdict_(verdict), expected_(verdict.rows.size()) {
    GaussianErrors gaussian;
    for (size_t row = 0; row < verdict.rows.size(); ++row) {
      if (!tensor(row).codec->is_quantized()) continue;
      quantized_.push_back(row);
      expected_[row] =
          gaussian.of(tensor(row), ratio(verdict.rows[row].deviation.signal, tensor(row).count));
    }
  }

  std::string html() const {
    return fmt::format(
        "{}<h1>{}</h1>\n{}{}{}<h2>Relative error of each quantized tensor, by layer</h2>\n"
        "<p>The dark mark on each bar is the error that its type gives on Gaussian weights.</p>\n"
        "{}{}{}<h2>All tensors</h2>\n{}{}",
        kHead, escape_markup(verdict_.model.path.native()), judgement(), problems(), cards(),
        chart(), advice(), grid(), table(), kTail);
  }

 private:
  // Its layer's number, and the rest of its name without any expert's.
  struct Position {
    std::optional<uint64_t> layer;
    std::string role;
  };

  const Tensor& tensor(size_t row) const { return *verdict_.rows[row].tensor; }

  Position position(size_t row) const {
    static const RE2 kLayer(R"((?s)(?:.*?\.)??(\d{1,9})\.(.*?)(?:\.weight)?)", RE2::Latin1);
    static const RE2 kNumber(R"(\.\d+\.)");
    uint64_t layer = 0;
    std::string role;
    if (!RE2::FullMatch(tensor(row).name, kLayer, &layer, &role)) return {};
    RE2::GlobalReplace(&role, kNumber, ".*.");
    return {layer, role};
  }

  // Weights that are not the source's can make it infinite, which has no place on an axis.
  double error(size_t row) const {
    const double value = relative_error(verdict_.rows[row].deviation);
    return std::isfinite(value) ? value : 1;
  }

  double against_gaussian(size_t row) const { return ratio(error(row), expected_[row]); }
  bool is_calibrated() const { return !verdict_.model.source_hash.empty(); }
  bool stands_out(size_t row) const {
    return tensor(row).method != Method::Calibrated && against_gaussian(row) > kStandsOut;
  }

  std::string judgement() const {
    if (!verdict_.problems.empty()) {
      return "<p class=\"verdict failed\"><b>Failed.</b> Do not use this file.</p>\n";
    }
    Deviation gaussian = {.signal = verdict_.overall.signal};
    for (const size_t row : quantized_) {
      gaussian.noise += verdict_.rows[row].deviation.signal * expected_[row] * expected_[row];
    }
    const double times = ratio(relative_error(verdict_.overall), relative_error(gaussian));
    const char* meaning = times > kStandsOut ? "That is high: outliers are costing precision."
                                             : "That is usual for these types and this method.";
    if (is_calibrated()) meaning = "Calibration moves weights on purpose, so more is expected.";
    return fmt::format(
        "<p class=\"verdict\"><b>Passed.</b> The error is {:.2f} times the {:.4f} that Gaussian "
        "weights "
        "would have. {} <code>tb-quant evaluate</code> tells what the predictions lose.</p>\n",
        times, relative_error(gaussian), meaning);
  }

  // Of several experts, a cell shows the worst.
  std::string grid() const {
    std::set<std::string> roles;
    std::map<uint64_t, std::map<std::string, size_t>> layers;
    for (const size_t row : quantized_) {
      const auto [layer, role] = position(row);
      if (!layer) continue;
      size_t& worst = layers[*layer].emplace(*roles.insert(role).first, row).first->second;
      if (against_gaussian(row) > against_gaussian(worst)) worst = row;
    }
    if (roles.empty() || roles.size() > kMostRoles) return "";
    std::string html =
        "<h2>Error over that of Gaussian weights, by layer and role</h2>\n<table "
        "class=\"grid\"><tr><th>Layer</th>";
    for (const std::string& role : roles) html += "<th>" + escape_markup(role) + "</th>";
    for (const auto& [layer, rows] : layers) {
      html += fmt::format("</tr>\n<tr><th>{}</th>", layer);
      for (const std::string& role : roles) {
        if (!rows.contains(role)) {
          html += "<td></td>";
          continue;
        }
        const double times = against_gaussian(rows.at(role));
        html += fmt::format(
            "<td style=\"background:hsl(24 85% {:.0f}%)\"><a href=\"#t{}\">{:.2f}</a></td>",
            98 - 70 * std::clamp(times - 1, 0.0, 0.6), rows.at(role), times);
      }
    }
    return html + "</tr></table>\n";
  }

  std::string cards() const {
    const uint64_t before = verdict_.source->size();
    const uint64_t after = verdict_.model.size();
    return fmt::format(
        "<div class=\"cards\"><div><b>{}</b>before</div><div><b>{}</b>after, {:.1f}% of it</div>"
        "<div><b>{:.4f}</b>relative error</div><div><b>{:.1f} dB</b>signal to noise</div>"
        "<div><b>{} of {}</b>tensors quantized</div></div>\n<p>Source: {}<br>Recipe: "
        "<code>{}</code></p>\n",
        human_size(before), human_size(after), 100 * ratio(after, before),
        relative_error(verdict_.overall), signal_to_noise(verdict_.overall), quantized_.size(),
        verdict_.rows.size(), escape_markup(verdict_.source->path.native()),
        verdict_.model.recipe ? escape_markup(verdict_.model.recipe->flags()) : "not recorded");
  }

  std::string problems() const {
    if (verdict_.problems.empty()) return "";
    std::string html = fmt::format(
        "<details class=\"failed\"><summary><b>Verification failed: {}</b></summary><ul>",
        counted(verdict_.problems.size(), "problem"));
    for (const std::string& problem : verdict_.problems) {
      html += "<li>" + escape_markup(problem) + "</li>\n";
    }
    return html + "</ul></details>\n";
  }

  std::string chart() const {
    constexpr double kLeft = 56, kWidth = 1040, kBase = 250, kHeight = 240;
    double top = 1e-6;
    for (const size_t row : quantized_) top = std::max({top, error(row), expected_[row]});
    const double decade = std::pow(10, std::floor(std::log10(top / 2)));
    const double tick = top / decade > 8 ? 2 * decade : decade;
    const auto ticks = static_cast<int>(std::ceil(top / tick));
    std::string svg =
        R"(<svg viewBox="0 0 1100 272" role="img" aria-label="Relative error by tensor">)";
    for (int index = 0; index <= ticks; ++index) {
      svg += fmt::format(
          R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="50" y="{2:.1f}" dy="4" text-anchor="end">{3:.3g}</text>)",
          kLeft, kLeft + kWidth, kBase - kHeight * index / ticks, tick * index);
    }
    const double slot = ratio(kWidth, quantized_.size());
    double left = kLeft;
    double labelled = 0;
    std::optional<uint64_t> layer;
    for (const size_t row : quantized_) {
      const double height = kHeight * error(row) / (tick * ticks);
      svg += fmt::format(
          R"(<a href="#t{}"><rect{} x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}"><title>{}: {:.4f}</title></rect></a>)"
          "\n",
          row, stands_out(row) ? R"( class="high")" : "", left, kBase - height, slot * 0.8, height,
          escape_markup(tensor(row).name), error(row));
      svg += fmt::format(R"(<path d="M{:.2f} {:.2f}h{:.2f}"/>)", left,
                         kBase - kHeight * expected_[row] / (tick * ticks), slot);
      const std::optional<uint64_t> own = position(row).layer;
      if (own && own != layer && left > labelled + kWidth / kMostLayerLabels) {
        svg += fmt::format(R"(<text x="{:.0f}" y="268">{}</text>)", labelled = left, *own);
      }
      layer = own;
      left += slot;
    }
    return svg + R"(<text x="0" y="268">layer</text></svg>)" + '\n';
  }

  std::string advice() const {
    constexpr size_t kMostNamed = 5;
    std::vector<size_t> high;
    std::ranges::copy_if(quantized_, std::back_inserter(high),
                         [&](size_t row) { return stands_out(row); });
    if (high.empty()) return "";
    std::ranges::stable_sort(high, std::greater(),
                             [&](size_t row) { return against_gaussian(row); });
    std::string html = fmt::format(
        "<p>Orange marks the {} with more than {} times that. The worst may deserve a larger type, "
        "through <code>--rule</code>:</p><ol>",
        counted(high.size(), "tensor"), kStandsOut);
    high.resize(std::min(high.size(), kMostNamed));
    for (const size_t row : high) {
      html += fmt::format("<li><a href=\"#t{}\">{}</a>: {:.4f}</li>\n", row,
                          escape_markup(tensor(row).name), error(row));
    }
    return html + "</ol>\n";
  }

  std::string table() const {
    std::string html = "<table id=\"all\"><thead><tr>";
    for (const char* heading : {"#", "Tensor", "Shape", "Type", "Group size", "Size", "Rel. error",
                                "SNR (dB)", "Max. error"}) {
      html += fmt::format("<th><button>{}</button></th>", heading);
    }
    html += "</tr></thead><tbody>\n";
    const auto cell = [](auto key, const std::string& text) {
      return fmt::format("<td data-n=\"{}\">{}</td>", key, text);
    };
    for (size_t row = 0; row < verdict_.rows.size(); ++row) {
      const Deviation& deviation = verdict_.rows[row].deviation;
      const auto [relative, decibels, largest] =
          error_cells(deviation, verdict_.rows[row].is_measured);
      const uint64_t bytes = reported_bytes(tensor(row));
      html += fmt::format("<tr id=\"t{}\"{}>{}<td>{}</td>{}<td>{}</td><td>{}</td>{}{}{}{}</tr>\n",
                          row, stands_out(row) ? " class=\"high\"" : "",
                          cell(row, std::to_string(row + 1)), escape_markup(tensor(row).name),
                          cell(tensor(row).count, shape_text(tensor(row))),
                          escape_markup(tensor(row).codec->name()), grouping_text(tensor(row)),
                          cell(bytes, human_size(bytes)), cell(error(row), relative),
                          cell(-error(row), decibels), cell(deviation.largest_error, largest));
    }
    return html + "</tbody></table>\n";
  }

  const Verdict& verdict_;
  std::vector<size_t> quantized_;
  std::vector<double> expected_;  // For each row; 0 unless it is quantized.
};

}  // namespace

std::string verdict_html(const Verdict& verdict) { return Page(verdict).html(); }

}  // namespace tbq
