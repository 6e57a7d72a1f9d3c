//! What the detector asks the reporter, so that a finding that is kept out hides no other.

use racewatch_events::Bearing;

use super::Reporter;

impl Reporter {
    /// What a return address means for the findings in whose stacks it is.
    pub fn bearing(&mut self, address: usize) -> Bearing {
        let call = self.resolver.call(address);
        let mut bearing = self.suppressions.bearing(&call);
        bearing.hides_races_of_libc |= self.options.ignore_noninstrumented_modules
            && call.frames.iter().any(|frame| frame.uninstrumented);
        bearing
    }

    /// Where the global starts that covers `address`.
    pub fn variable_at(&mut self, address: usize) -> Option<usize> {
        self.resolver.variable_at(address)
    }
}
