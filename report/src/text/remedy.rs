//! Says which orderings to change.

use super::Renderer;
use super::excerpt;
use super::page::{Page, Style};
use super::stack::INDENT;
use crate::ordering::Edit;
use crate::search::{Remedy, Strengthening};

impl Renderer {
    pub(super) fn remedies(&self, page: &mut Page, remedies: &[Remedy], edits: &[&Edit]) {
        let proof = self.proof(remedies);
        if !proof.is_empty() {
            page.plain("  ")
                .put(Style::Strong, "the cause, proved by a replay")
                .end();
            proof
                .iter()
                .for_each(|line| _ = page.plain(INDENT).plain(line).end());
            page.end();
        }
        for edit in edits {
            let mut frame = edit.frame.clone();
            let Some(excerpt) = &mut frame.excerpt else {
                continue;
            };
            let old = std::mem::replace(&mut excerpt.marked, edit.new.clone());
            page.plain("  ").put(Style::Strong, "help: ");
            page.plain(&format!("change {old} to {} at ", edit.new));
            page.put(Style::Place, &self.places.of(&frame)).end();
            excerpt::draw(page, &frame, Style::Place);
            page.end();
        }
    }

    /// A sentence for each remedy.
    pub fn proof(&self, remedies: &[Remedy]) -> Vec<String> {
        let change = |Strengthening { site, order, .. }: &Strengthening| {
            let (role, place) = (site.role.name(), self.places.of(&site.frame));
            let [old, new] = [site.order, *order].map(|it| site.spell(it));
            format!("the {role} at {place} is {new}, not {old}")
        };
        let remedies = remedies.iter().enumerate();
        let sentence = |(number, remedy): (usize, &Vec<_>)| {
            let start = if number == 0 {
                "this schedule passes"
            } else {
                "it also passes"
            };
            let changes = Vec::from_iter(remedy.iter().map(change));
            format!("{start} if {}", changes.join(", and "))
        };
        remedies.map(sentence).collect()
    }
}
