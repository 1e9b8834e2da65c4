//! The reader against bundles that were altered, by design and at random.

use std::io::{Cursor, Read, Write};

use proptest::{
    prelude::{Just, Strategy, any, prop, prop_assert_eq, prop_oneof},
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};
use sakshi_journal::{HashingWriter, Signer};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{
    MANIFEST, check,
    manifest::{FORMAT, FileEntry, Manifest},
    write::add_file,
};

type Files = Vec<(String, Vec<u8>)>;

fn signed_files() -> Files {
    let signer = Signer::load(tempfile::tempdir().unwrap().path()).unwrap();
    let mut files: Files = ["trace.json", "traffic.har", "report.html"]
        .map(|name| (name.into(), name.repeat(9).into()))
        .into();
    let listed = files.iter().map(|(name, bytes)| {
        let mut hashed = HashingWriter::new(std::io::sink());
        hashed.write_all(bytes).unwrap();
        FileEntry::of(name, hashed)
    });
    let manifest = signed_manifest(&signer, listed.collect());
    files.push((MANIFEST.into(), manifest.into()));
    files
}

fn signed_manifest(signer: &Signer, files: Vec<FileEntry>) -> String {
    let manifest = Manifest {
        finding: None,
        format: FORMAT.into(),
        version: "1".into(),
        signer: signer.key().to_string(),
        journal: "j".into(),
        trace: None,
        from: 1,
        to: 2,
        head: "h".into(),
        position: 2,
        position_head: "h".into(),
        credentials_revealed: false,
        unmasked: false,
        masking: None,
        ranges: Vec::new(),
        files,
    };
    manifest.to_signed_json(signer)
}

fn zipped(files: &Files, method: CompressionMethod) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(name, SimpleFileOptions::DEFAULT.compression_method(method))
            .unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn flaw(bundle: &[u8]) -> String {
    check(Cursor::new(bundle), None)
        .err()
        .map(|flaw| flaw.to_string())
        .unwrap_or_default()
}

fn flaw_of(files: &Files) -> String {
    flaw(&zipped(files, CompressionMethod::Stored))
}

#[test]
fn any_changed_byte_of_any_file_fails() {
    let files = signed_files();
    assert_eq!(flaw_of(&files), "");
    for (file, (name, bytes)) in files.iter().enumerate() {
        // The second changes a letter's case, which hex would forgive.
        for (at, bit) in (0..bytes.len()).flat_map(|at| [(at, 0x01), (at, 0x20)]) {
            let mut changed = files.clone();
            changed[file].1[at] ^= bit;
            assert_ne!(flaw_of(&changed), "", "byte {at} of {name}");
        }
        let mut longer = files.clone();
        longer[file].1.push(b'\n');
        assert!(flaw_of(&longer).starts_with(&format!("{name} was changed")));
    }
}

#[test]
fn a_missing_added_or_duplicated_file_fails() {
    let files = signed_files();
    for at in 0..files.len() {
        let mut fewer = files.clone();
        let (name, bytes) = fewer.remove(at);
        assert_eq!(flaw_of(&fewer), format!("{name} is missing"));

        // The writer refuses a second file of one name, so the twin is renamed in place.
        let twin = name.to_uppercase();
        let mut bundle = zipped(
            &[vec![(twin.clone(), bytes)], files.clone()].concat(),
            CompressionMethod::Stored,
        );
        assert_eq!(flaw(&bundle), format!("{twin} was added"));
        while let Some(at) = bundle
            .windows(twin.len())
            .position(|window| window == twin.as_bytes())
        {
            bundle[at..at + twin.len()].make_ascii_lowercase();
        }
        assert_eq!(flaw(&bundle), "two of its files have the same name");
    }
}

#[test]
fn a_file_that_only_a_streaming_unzipper_would_see_fails() {
    let files = signed_files();
    let extra = vec![("extra.html".to_owned(), b"x".to_vec())];
    let whole = zipped(&files, CompressionMethod::Stored);
    assert_ne!(
        flaw(&[zipped(&extra, CompressionMethod::Stored), whole].concat()),
        ""
    );

    // The directory's last record is cut out, and the counts and the size in the end record follow.
    let mut hidden = zipped(&[files, extra].concat(), CompressionMethod::Stored);
    let record = hidden
        .windows(4)
        .rposition(|window| window == b"PK\x01\x02")
        .unwrap();
    let cut = hidden.drain(record..hidden.len() - 22).len() as u32;
    let end = &mut hidden[record..];
    end[8] = 4;
    end[10] = 4;
    let size = u32::from_le_bytes(end[12..16].try_into().unwrap()) - cut;
    end[12..16].copy_from_slice(&size.to_le_bytes());
    assert!(
        flaw(&hidden).starts_with("its directory and its contents disagree"),
        "{}",
        flaw(&hidden)
    );
}

#[test]
fn a_swollen_file_or_directory_is_not_read_through() {
    let mut files = signed_files();
    files[0].1 = vec![0; 8 << 20];
    let mut bundle = zipped(&files, CompressionMethod::Stored);
    // A reader that went on to the file's end would report its checksum instead.
    bundle[4 << 20] = 1;
    assert_eq!(flaw(&bundle), "trace.json was changed");

    let many_files = (0..2000)
        .map(|number| (format!("{number:01000}"), Vec::new()))
        .collect();
    assert!(flaw_of(&many_files).starts_with("it is not a ZIP file of a bundle's shape"));
}

#[test]
#[ignore = "compresses and hashes 4 GiB"]
fn a_file_past_4_gib_is_written_and_verifies() {
    let signer = Signer::load(tempfile::tempdir().unwrap().path()).unwrap();
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mebibyte = vec![b' '; 1 << 20];
    let large = add_file(&mut zip, "traffic.har", |out| {
        for _ in 0..4097 {
            out.write_all(&mebibyte).unwrap();
        }
        Ok(())
    });
    let manifest = signed_manifest(&signer, vec![large.unwrap()]);
    zip.start_file(MANIFEST, SimpleFileOptions::DEFAULT)
        .unwrap();
    zip.write_all(manifest.as_bytes()).unwrap();
    let verified = check(zip.finish().unwrap(), None).unwrap();
    assert_eq!(verified.manifest.files[0].size, 4097 << 20);
}

#[derive(Clone, Debug)]
enum Edit {
    Set(Index, u8),
    /// Sizes and offsets are 32 bits wide.
    Number(Index, u32),
    Insert(Index, Vec<u8>),
    Remove(Index, usize),
    Copy(Index, usize, Index),
    Cut(Index),
}

impl Edit {
    fn any() -> impl Strategy<Value = Self> {
        let at = any::<Index>;
        prop_oneof![
            6 => (at(), any::<u8>()).prop_map(|(at, byte)| Self::Set(at, byte)),
            3 => (at(), prop_oneof![Just(u32::MAX), 0..2000u32])
                .prop_map(|(at, number)| Self::Number(at, number)),
            1 => (at(), any::<Vec<u8>>()).prop_map(|(at, bytes)| Self::Insert(at, bytes)),
            1 => (at(), 1..80usize).prop_map(|(at, length)| Self::Remove(at, length)),
            1 => (at(), 1..400usize, at())
                .prop_map(|(from, length, to)| Self::Copy(from, length, to)),
            1 => at().prop_map(Self::Cut),
        ]
    }

    fn apply(self, bytes: &mut Vec<u8>) {
        let size = bytes.len();
        let span =
            |at: Index, length: usize| at.index(size + 1)..size.min(at.index(size + 1) + length);
        let (span, new) = match self {
            Self::Set(at, byte) => (span(at, 1), vec![byte]),
            Self::Number(at, number) => (span(at, 4), number.to_le_bytes().into()),
            Self::Insert(at, new) => (span(at, 0), new),
            Self::Remove(at, length) => (span(at, length), Vec::new()),
            Self::Copy(from, length, to) => (span(to, 0), bytes[span(from, length)].into()),
            Self::Cut(at) => (span(at, size), Vec::new()),
        };
        bytes.splice(span, new);
    }
}

/// Set `SAKSHI_CASES` and `SAKSHI_SEED` for a longer or a different run.
#[test]
fn a_damaged_bundle_never_panics_and_passes_only_with_its_files_intact() {
    let number = |name| {
        std::env::var(name)
            .ok()
            .and_then(|text| text.parse::<u32>().ok())
    };
    let cases = number("SAKSHI_CASES").unwrap_or(2000);
    let seed = number("SAKSHI_SEED").unwrap_or(1);
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed.into()),
        failure_persistence: None,
        ..Config::default()
    };
    let files = signed_files();
    let bundles = [CompressionMethod::Stored, CompressionMethod::Deflated]
        .map(|method| zipped(&files, method));
    let property = |(which, edits): (usize, Vec<Edit>)| {
        let mut bundle = bundles[which].clone();
        for edit in edits {
            edit.apply(&mut bundle);
        }
        if flaw(&bundle).is_empty() {
            let mut zip = ZipArchive::new(Cursor::new(bundle)).unwrap();
            let unzip = |index| {
                let mut file = zip.by_index(index).unwrap();
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes).unwrap();
                (file.name().unwrap().into_owned(), bytes)
            };
            prop_assert_eq!(&(0..files.len()).map(unzip).collect::<Files>(), &files);
            prop_assert_eq!(zip.len(), files.len());
        }
        Ok(())
    };
    TestRunner::new(config)
        .run(
            &(0..2usize, prop::collection::vec(Edit::any(), 1..4)),
            property,
        )
        .unwrap();
}
