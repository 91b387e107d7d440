//! Lays text out for a terminal. Everything passes through here, and so is made printable.

use anstyle::{AnsiColor, Style};
use tabled::builder::Builder;
use tabled::settings::style::HorizontalLine;
use tabled::settings::{Padding, Style as TableStyle};
use textwrap::core::display_width;

use crate::mcp::excerpt::Excerpt;
use crate::text::{brief, count, printable};

const GAP: usize = 2;
/// The widest that a table's cell gets.
const CELL_CHARS: usize = 32;
/// Lines of one list that are shown before the rest are counted.
const MOST_LINES: usize = 8;
const EXCERPT_LINES: usize = 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Bad,
    Notable,
}

impl Tone {
    fn paint(self, text: &str) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
            Self::Notable => AnsiColor::Yellow.on_default(),
        };
        format!("{style}{text}{style:#}")
    }
}

/// A table's cell.
#[derive(Clone)]
pub struct Text(pub String, pub Tone);

impl<T: ToString> From<T> for Text {
    fn from(text: T) -> Self {
        Self(text.to_string(), Tone::Plain)
    }
}

pub struct Page {
    text: String,
    pub width: usize,
}

impl Default for Page {
    fn default() -> Self {
        let columns = std::env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok());
        let terminal =
            std::io::IsTerminal::is_terminal(&std::io::stdout()).then(textwrap::termwidth);
        Self {
            text: String::new(),
            width: columns.or(terminal).unwrap_or(80).clamp(40, 120),
        }
    }
}

impl Page {
    pub fn saying(text: &str) -> Self {
        let mut page = Self::default();
        page.hang("", Tone::Plain, text);
        page
    }

    pub fn finish(self) -> String {
        format!("{}\n", self.text.trim_end())
    }

    /// One empty line, however often it is asked for.
    pub fn gap(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    /// One paragraph. A line break in it is someone else's, and what follows that is indented, so
    /// that it cannot pass for a line of hostsim's.
    pub fn say(&mut self, tone: Tone, text: &str) -> &mut Self {
        let Some((first, rest)) = text.split_once('\n') else {
            return self.hang("", tone, text);
        };
        self.hang("", tone, first.trim_end_matches('\r'))
            .hang("  ", tone, rest)
    }

    /// Text that wraps under itself, after a lead such as a label or a bullet.
    pub fn hang(&mut self, lead: &str, tone: Tone, text: &str) -> &mut Self {
        let lead = printable(lead);
        let indent = display_width(&lead);
        for (index, line) in wrap(text, self.width.saturating_sub(indent))
            .iter()
            .enumerate()
        {
            let lead = if index == 0 {
                Tone::Faint.paint(&lead)
            } else {
                " ".repeat(indent)
            };
            self.text += &format!("{lead}{}\n", tone.paint(line));
        }
        self
    }

    /// Lines that are not wrapped, for text that is meant to be copied.
    pub fn verbatim(&mut self, tone: Tone, text: &str) -> &mut Self {
        printable(text)
            .lines()
            .for_each(|line| self.text += &format!("{}\n", tone.paint(line)));
        self
    }

    /// A command to paste, beside its purpose if both fit on a line.
    pub fn propose(&mut self, purpose: &str, command: &str) -> &mut Self {
        if display_width(purpose) + 2 + display_width(command) <= self.width {
            self.verbatim(Tone::Faint, &format!("{purpose}: {command}"))
        } else {
            self.say(Tone::Faint, &format!("{purpose}:"))
                .verbatim(Tone::Faint, &format!("  {command}"))
        }
    }

    /// A label, and beside it one or more entries.
    pub fn field<S: AsRef<str>>(
        &mut self,
        label: &str,
        entries: impl IntoIterator<Item = S>,
    ) -> &mut Self {
        self.field_of_width(10, label, entries)
    }

    pub fn field_of_width<S: AsRef<str>>(
        &mut self,
        width: usize,
        label: &str,
        entries: impl IntoIterator<Item = S>,
    ) -> &mut Self {
        let entries: Vec<S> = entries.into_iter().collect();
        for (index, entry) in entries.iter().take(MOST_LINES).enumerate() {
            self.hang(
                &format!("   {:<width$}", if index == 0 { label } else { "" }),
                Tone::Plain,
                entry.as_ref(),
            );
        }
        if entries.len() > MOST_LINES {
            self.hang(
                &" ".repeat(3 + width),
                Tone::Faint,
                &format!("and {} more", entries.len() - MOST_LINES),
            );
        }
        self
    }

    /// The lines of a diff, coloured by their signs.
    pub fn diff(&mut self, lines: &[String]) -> &mut Self {
        self.diff_after("", lines)
    }

    /// Places in definitions with their changes, laid out as a field is.
    pub fn excerpts(&mut self, label: &str, excerpts: &[Excerpt]) -> &mut Self {
        for (index, Excerpt { place, lines }) in excerpts.iter().take(MOST_LINES).enumerate() {
            let lead = format!("   {:<10}", if index == 0 { label } else { "" });
            self.hang(&format!("{lead}┌ "), Tone::Faint, place);
            self.diff_after(
                &format!("{:13}│ ", ""),
                &lines[..lines.len().min(EXCERPT_LINES)],
            );
            if lines.len() > EXCERPT_LINES {
                let more = count(lines.len() - EXCERPT_LINES, "more line");
                self.hang(&format!("{:13}│ ", ""), Tone::Faint, &format!("and {more}"));
            }
        }
        let more = excerpts.len().saturating_sub(MOST_LINES);
        self.field(
            "",
            (more > 0).then(|| format!("and {}", count(more, "more place"))),
        )
    }

    fn diff_after(&mut self, margin: &str, lines: &[String]) -> &mut Self {
        for line in lines {
            let (sign, text) = line.split_at(2.min(line.len()));
            let tone = match sign {
                "- " => Tone::Bad,
                "+ " => Tone::Good,
                _ => Tone::Faint,
            };
            let indent = (text.len() - text.trim_start().len()).min(24);
            let width = self
                .width
                .saturating_sub(display_width(margin) + 2 + indent);
            for (index, part) in wrap(text.trim_start(), width).iter().enumerate() {
                let sign = if index == 0 { sign } else { "  " };
                let margin = Tone::Faint.paint(margin);
                self.text += &format!(
                    "{margin}{}\n",
                    tone.paint(&format!("{}{:indent$}{part}", printable(sign), ""))
                );
            }
        }
        self
    }

    /// Two texts side by side.
    pub fn columns(&mut self, left: &Text, right: &Text) -> &mut Self {
        let half = (self.width - 3) / 2;
        let lefts = wrap(&left.0, half);
        let rights = wrap(&right.0, half);
        for at in 0..lefts.len().max(rights.len()) {
            let [a, b] = [&lefts, &rights].map(|lines| lines.get(at).map_or("", String::as_str));
            let padding = " ".repeat(half.saturating_sub(display_width(a)));
            let b = if b.is_empty() {
                String::new()
            } else {
                format!(" {}", right.1.paint(b))
            };
            self.text += &format!(
                "{}{padding} {}{b}\n",
                left.1.paint(a),
                Tone::Faint.paint("│")
            );
        }
        self
    }

    /// A table too wide for the page goes on below, with its first `keys` columns repeated.
    pub fn table<H: Into<Text>>(
        &mut self,
        keys: usize,
        header: impl IntoIterator<Item = H>,
        rows: Vec<Vec<Text>>,
    ) -> &mut Self {
        let header = header
            .into_iter()
            .map(|name| Text(name.into().0, Tone::Strong))
            .collect();
        let fit = |Text(text, tone)| Text(brief(&printable(&text), CELL_CHARS), tone);
        let rows: Vec<Vec<Text>> = std::iter::once(header)
            .chain(rows)
            .map(|row| row.into_iter().map(fit).collect())
            .collect();
        let width = |at: usize| {
            GAP + rows
                .iter()
                .map(|row| display_width(&row[at].0))
                .max()
                .unwrap_or(0)
        };
        let mut parts = Vec::<Vec<usize>>::new();
        let mut used = usize::MAX;
        for at in keys..rows[0].len() {
            if used.saturating_add(width(at)) > self.width + GAP {
                parts.push((0..keys).collect());
                used = (0..keys).map(width).sum();
            }
            used += width(at);
            parts.last_mut().into_iter().for_each(|part| part.push(at));
        }
        for part in parts {
            let cells = rows
                .iter()
                .map(|row| part.iter().map(|&at| row[at].1.paint(&row[at].0)));
            let mut table = cells.collect::<Builder>().build();
            let style = TableStyle::empty()
                .vertical(' ')
                .horizontals([(1, HorizontalLine::new('─').intersection(' '))]);
            table.with(style).with(Padding::new(0, GAP - 1, 0, 0));
            table.modify(tabled::settings::object::Columns::last(), Padding::zero());
            self.gap();
            table
                .to_string()
                .lines()
                .for_each(|line| self.text += &format!("{}\n", line.trim_end()));
        }
        self.gap()
    }
}

pub fn wrap(text: &str, width: usize) -> Vec<String> {
    // Ids and flags stay whole, so that they can be searched for and copied.
    let options = textwrap::Options::new(width.max(10))
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    textwrap::wrap(&printable(text), options)
        .into_iter()
        .map(Into::into)
        .collect()
}
