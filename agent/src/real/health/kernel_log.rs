//! Finding faults in the kernel's log, as `/dev/kmsg`, `dmesg`, `journalctl` or syslog gives it.

use berth_agent_proto::v1::Recovery;

use crate::real::text;

const RECOVERY_ACTION_CHANGED: i32 = 154;
const NVLINK_ERRORS: std::ops::RangeInclusive<i32> = 144..=150;
/// How many lines the driver may take to get from a GPU's address to "fallen off the bus".
const MESSAGE_LINES: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Event {
    Xid {
        address: String,
        code: i32,
        recovery: Recovery,
    },
    /// Said without an Xid.
    OffTheBus {
        address: String,
    },
    /// The driver says which GPU is where, before that GPU's first Xid.
    GpuAt {
        address: String,
        uuid: String,
    },
    DiskError {
        disk: String,
    },
}

/// A line of `/dev/kmsg`.
pub(crate) struct Record<'a> {
    /// Programs can write to the log too, under another facility.
    pub(crate) from_kernel: bool,
    pub(crate) sequence: u64,
    pub(crate) seconds: u64,
    pub(crate) message: &'a str,
}

impl<'a> Record<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        let (header, message) = line.split_once(';')?;
        let mut numbers = header.split(',').map(|number| number.parse::<u64>().ok());
        let (priority, sequence, micros) = (numbers.next()??, numbers.next()??, numbers.next()??);
        Some(Self { from_kernel: priority < 8, sequence, seconds: micros / 1_000_000, message })
    }
}

/// Reads messages in order, as one may continue another.
#[derive(Default)]
pub(crate) struct Scanner {
    /// The address that began a message, and how many more lines it may have.
    begun: Option<(String, usize)>,
}

impl Scanner {
    /// A saved line, with whatever its tool put before the message.
    pub(crate) fn line(&mut self, line: &str) -> Option<Event> {
        match Record::parse(line) {
            Some(record) => record.from_kernel.then(|| self.message(record.message)).flatten(),
            None => self.message(&line[line.find("NVRM:").or_else(|| disk_error_start(line)).unwrap_or(0)..]),
        }
    }

    /// Only the start of a message says what it is. Tenants choose the names of processes and
    /// files that the kernel quotes further on.
    pub(crate) fn message(&mut self, message: &str) -> Option<Event> {
        let begun = self.begun.take().filter(|(_, lines)| *lines > 0);
        self.begun = begun.map(|(address, lines)| (address, lines - 1));
        let Some(said) = message.strip_prefix("NVRM:").map(str::trim_start) else {
            return disk_error(message);
        };
        if let Some(rest) = said.strip_prefix("Xid") {
            return xid(rest);
        }
        let subject =
            ["The NVIDIA GPU ", "GPU at ", "GPU "].iter().find_map(|words| said.strip_prefix(words));
        let mut words = subject.unwrap_or_default().split([' ', '\\']);
        if let Some(address) = words.next().and_then(|word| text::pci_address(word.trim_end_matches(':'))) {
            if let Some(uuid) = words.next().filter(|word| word.starts_with("GPU-")) {
                return Some(Event::GpuAt { address, uuid: text::device_name(uuid.trim_end()) });
            }
            self.begun = Some((address, MESSAGE_LINES));
        }
        let (address, _) = self.begun.take_if(|_| said.contains("fallen off the bus"))?;
        Some(Event::OffTheBus { address })
    }
}

/// `rest` is like ` (PCI:0000:38:00): 43, pid=…`. With MIG, instance numbers follow the address.
fn xid(rest: &str) -> Option<Event> {
    let (place, rest) = rest.trim_start().strip_prefix('(')?.split_once("):")?;
    let address = text::pci_address(place.split_whitespace().next()?)?;
    let code = rest.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    let marked = |mark| NVLINK_ERRORS.contains(&code) && rest.split_whitespace().any(|word| word == mark);
    let action = rest.rsplit_once(" to 0x").filter(|_| code == RECOVERY_ACTION_CHANGED);
    let recovery = match action.and_then(|(_, action)| action.split_whitespace().next()) {
        Some("0") => Recovery::None,
        Some("2") => Recovery::Reboot,
        Some("1" | "3" | "4") => Recovery::Reset,
        _ if marked("Fatal") => Recovery::Reset,
        _ if marked("Nonfatal") => Recovery::None,
        _ => Recovery::Unspecified,
    };
    Some(Event::Xid { address, code, recovery })
}

const DISK_ERRORS: [&str; 2] = ["I/O error, dev ", "critical medium error, dev "];

fn disk_error_start(line: &str) -> Option<usize> {
    DISK_ERRORS.iter().find_map(|words| line.find(words))
}

fn disk_error(message: &str) -> Option<Event> {
    let message = message.trim_start_matches("blk_update_request: ").trim_start_matches("print_req_error: ");
    let (disk, _) = DISK_ERRORS.iter().find_map(|words| message.strip_prefix(words))?.split_once(',')?;
    Some(Event::DiskError { disk: disk.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(log: &str) -> Vec<Event> {
        let mut scanner = Scanner::default();
        log.lines().filter_map(|line| scanner.line(line)).collect()
    }

    fn xid(code: i32, recovery: Recovery) -> Vec<Event> {
        vec![Event::Xid { address: "0000:3b:00.0".to_owned(), code, recovery }]
    }

    #[test]
    fn an_xid_is_found_behind_every_prefix() {
        for prefix in [
            "",
            "4,17,5000000,-;",
            "[  12.500000] ",
            "[Tue Mar  3 10:00:00 2026] ",
            "kern  :warn  : 2026-03-03T10:00:00,000000+00:00 ",
            "Mar 03 10:00:00 gpu-1 kernel: [12.5] ",
        ] {
            for message in [
                "NVRM: Xid (PCI:0000:3b:00): 31, pid=7, name=Nonfatal, MMU Fault",
                "NVRM: Xid (0000:3B:00): 31, Ch 00000003",
                "NVRM: Xid (PCI:0000:3b:00 GPU-I:05 GPU-CI:00): 31",
            ] {
                assert_eq!(
                    events(&format!("{prefix}{message}")),
                    xid(31, Recovery::Unspecified),
                    "{prefix}{message}"
                );
            }
        }
    }

    #[test]
    fn the_recovery_is_what_the_line_asks_for() {
        for (code, said, recovery) in [
            (154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)", Recovery::None),
            (
                154,
                "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)",
                Recovery::Reboot,
            ),
            (154, "GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)", Recovery::Reset),
            (145, "RLW_RXPIPE Nonfatal XC0 i0 Link 00", Recovery::None),
            (149, "NETIR_LINK_EVT  Fatal   XC0 i0 Link 03", Recovery::Reset),
        ] {
            assert_eq!(events(&format!("NVRM: Xid (PCI:0000:3b:00): {code}, {said}")), xid(code, recovery));
        }
    }

    #[test]
    fn a_gpu_can_fall_off_the_bus_without_an_xid() {
        let lines = "NVRM: The NVIDIA GPU 0000:3b:00.0\n  NVRM: (PCI ID: 10de:2330) installed in this system has\n  \
                     NVRM: fallen off the bus and is not responding to commands.";
        let record = format!("3,9,100,-;{}", lines.replace('\n', "\\x0a"));
        for log in [lines, &record, "[1.0] NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus."] {
            assert_eq!(events(log), [Event::OffTheBus { address: "0000:3b:00.0".to_owned() }], "{log}");
        }
    }

    #[test]
    fn what_a_program_wrote_or_the_kernel_quotes_is_no_fault() {
        assert_eq!(events("12,9,100,-;NVRM: Xid (PCI:0000:3b:00): 79, written by a program"), []);
        assert_eq!(events("6,9,100,-;a[7]: segfault at 0 in NVRM: Xid (PCI:0000:3b:00): 79, x"), []);
    }

    #[test]
    fn fuzzed_logs_are_read_without_a_panic() {
        let logs = [
            "4,17,5000000,-;NVRM: Xid (PCI:0000:3b:00 GPU-I:05 GPU-CI:00): 31, pid=7, name=train, MMU Fault",
            "[  12.500000] NVRM: Xid (0000:3B:00): 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)",
            "NVRM: The NVIDIA GPU 0000:3b:00.0\nNVRM: (PCI ID: 10de:2330) installed in this system has\nNVRM: fallen off the bus",
            "Mar 03 10:00:00 gpu-1 kernel: [12.5] blk_update_request: I/O error, dev nvme0n1, sector 8 op 0x0:(READ)",
        ];
        berth_mangle::fuzz(&logs, |log| !events(&crate::real::text::decode(log)).is_empty());
    }
}
