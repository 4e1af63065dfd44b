//! Decides what each column of a table is for: by its cells, or by a model's schema.

use super::names::{Vocabulary, list};
use super::survey::survey;
use super::{Options, Task, Want};
use crate::data::{Schema, Target};
use crate::formats::number::is_missing;
use crate::formats::table::{Column, Table};
use crate::{Error, Result};
use std::collections::HashSet;

const LABEL_NAMES: [&str; 3] = ["label", "target", "class"];
const ROW_NUMBER_NAMES: [&str; 2] = ["id", "unnamed: 0"];

/// A column that is read.
pub(super) struct Field<'a> {
    pub column: &'a Column,
    /// Nothing for a column of numbers.
    pub categories: Option<Vocabulary>,
    /// Whether the user called it categorical, so that `NA` is a category.
    pub is_declared: bool,
}

pub(super) struct Plan<'a> {
    pub features: Vec<Field<'a>>,
    pub label: Option<Field<'a>>,
    pub notes: Vec<String>,
}

pub(super) fn infer<'a>(table: &'a Table, options: &Options) -> Result<Plan<'a>> {
    let (columns, finder) = (table.columns(), Finder::new(table));
    let find_all = |names: &[String]| -> Result<HashSet<usize>> {
        names.iter().map(|name| finder.by_name_or_number(name)).collect()
    };
    let (ignored, declared) = (find_all(&options.ignore)?, find_all(&options.categorical)?);
    let kept = || (0..columns.len()).filter(|at| !ignored.contains(at));
    let mut notes = Vec::new();
    let label = finder.label(options, &ignored, &mut notes)?;
    let surveys = survey(table)?;
    let field = |at: usize, is_numeric: bool| {
        let is_declared = declared.contains(&at);
        let categories = (is_declared || !is_numeric).then(Vocabulary::default);
        Field { column: &columns[at], categories, is_declared }
    };
    let mut features = Vec::new();
    for at in kept().filter(|&at| at != label) {
        // A model finds its columns by name.
        finder.by_name(&columns[at].name)?;
        let numbers_rows = ROW_NUMBER_NAMES.contains(&&*columns[at].name.to_lowercase());
        if (numbers_rows || surveys[at].is_identifier()) && !declared.contains(&at) {
            notes.push(format!("left out column {}, which only tells rows apart", columns[at]));
        } else {
            features.push(field(at, surveys[at].is_numeric()));
        }
    }
    if features.is_empty() {
        let label = &columns[label];
        return Err(Error::Invalid(format!("there is no column to predict column {label} from")));
    }
    let is_numeric = surveys[label].is_numeric() || options.task == Some(Task::Regression);
    Ok(Plan { features, label: Some(field(label, is_numeric)), notes })
}

/// Finds a schema's columns: by name if both sides have names, and otherwise by position.
pub(super) fn follow<'a>(
    table: &'a Table,
    schema: &Schema,
    options: &Options,
    want: Want,
) -> Result<Plan<'a>> {
    let (columns, finder) = (table.columns(), Finder::new(table));
    let is_position = |name: &str| name.parse::<usize>().is_ok();
    // Without a header, only a schema that had none either can tell where each column is.
    let has_names = !schema.features.is_empty()
        && (table.has_names() || schema.features.iter().all(|feature| is_position(&feature.name)));
    let mut notes = Vec::new();
    let mut label = || match (&options.label, schema.target.column()) {
        (None, Some(name)) => finder.by_name(name),
        _ => finder.label(options, &HashSet::new(), &mut notes),
    };
    let count =
        if schema.features.is_empty() { schema.sample_len() } else { schema.features.len() };
    let (places, label): (Vec<usize>, _) = match columns.len() {
        len if len == count && want == Want::Inputs && !(has_names && table.has_names()) => {
            ((0..len).collect(), None)
        }
        _ if has_names => {
            let places = schema.features.iter().map(|feature| finder.by_name(&feature.name));
            (places.collect::<Result<_>>()?, (want != Want::Inputs).then(label).transpose()?)
        }
        len if len == count + 1 => {
            let label = label()?;
            ((0..len).filter(|&at| at != label).collect(), Some(label))
        }
        len => {
            let label = if want == Want::Inputs { "" } else { " and a label" };
            return Err(Error::Shape(format!("found {len} columns, but need {count}{label}")));
        }
    };
    let field = |(at, &place): (usize, &usize)| {
        let categories = schema.features.get(at).map(|feature| &feature.categories[..]);
        let categories = categories.filter(|names| !names.is_empty()).map(Vocabulary::of);
        Field { column: &columns[place], categories, is_declared: false }
    };
    let features = places.iter().enumerate().map(field).collect();
    let Some(column) = label.filter(|_| want != Want::Inputs).map(|at| &columns[at]) else {
        return Ok(Plan { features, label: None, notes });
    };
    let is_whole =
        |name: &String| name.parse().is_ok_and(|class: i32| class.unsigned_abs() < 1 << 24);
    let is_numeric = match &schema.target {
        Target::Classes { names, .. } => names.iter().all(is_whole),
        _ => true,
    };
    let is_declared =
        schema.classes().is_some_and(|names| names.iter().any(|name| is_missing(name)));
    let label = Field { column, categories: (!is_numeric).then(Vocabulary::default), is_declared };
    Ok(Plan { features, label: Some(label), notes })
}

/// Finds positions in [`Table::columns`].
struct Finder<'a> {
    columns: &'a [Column],
    names: Vocabulary,
    repeated: HashSet<&'a str>,
}

impl<'a> Finder<'a> {
    fn new(table: &'a Table) -> Self {
        let columns = table.columns();
        let mut seen = HashSet::new();
        let names = columns.iter().map(|column| column.name.as_str());
        let repeated = names.clone().filter(|&name| !seen.insert(name)).collect();
        Self { columns, names: Vocabulary::of(&Vec::from_iter(names.map(String::from))), repeated }
    }

    fn by_name(&self, name: &str) -> Result<usize> {
        match self.names.find(name).map(|at| at as usize) {
            Some(at) if !self.repeated.contains(&*self.columns[at].name) => Ok(at),
            Some(_) => Err(Error::Invalid(format!("two columns are called {name:?}"))),
            None => Err(Error::Invalid(format!(
                "there is no column {name:?}; the columns are {}",
                list(self.names.names())
            ))),
        }
    }

    /// The column that the options name, or else one with a label's usual name, or else the last.
    fn label(
        &self,
        options: &Options,
        ignored: &HashSet<usize>,
        notes: &mut Vec<String>,
    ) -> Result<usize> {
        if let Some(name) = &options.label {
            return self.by_name_or_number(name);
        }
        let named = LABEL_NAMES.iter().filter_map(|name| self.by_name(name).ok());
        let label = named.chain((0..self.columns.len()).rev()).find(|at| !ignored.contains(at));
        let label = label.ok_or_else(|| Error::invalid("there is no column for the labels"))?;
        notes.push(format!("the labels are column {}", self.columns[label]));
        Ok(label)
    }

    fn by_name_or_number(&self, name: &str) -> Result<usize> {
        let is_numbered = |column: &Column| name.parse() == Ok(column.index + 1);
        self.by_name(name).or_else(|error| self.columns.iter().position(is_numbered).ok_or(error))
    }
}
