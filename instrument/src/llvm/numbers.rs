//! The numbers of the C API's enums, learnt from the loaded LLVM.
//!
//! The numbers have moved between versions, and the words of the textual IR have not. So LLVM
//! parses a sample of each word, and is asked for its number.

use std::sync::OnceLock;

use anyhow::{Context as _, Result};

use super::api::{Llvm, api};
use super::{Context, Module, Opcode, Value};

/// Each instruction and global is named by the word that it shows.
const SAMPLE: &str = r#"
    $nodeduplicate = comdat nodeduplicate
    @nodeduplicate = global i8 0, comdat
    @external = global i8 0
    @available_externally = available_externally global i8 0
    @internal = internal global i8 0
    @private = private global i8 0
    @common = common global i8 0
    define i64 @instructions(i64 %n, ptr %p, <2 x i32> %v) personality ptr @instructions {
        %alloca = alloca i8
        %add = add i64 %n, 1
        %sub = sub i64 %n, 1
        %mul = mul i64 %n, 1
        %udiv = udiv i64 %n, 1
        %sdiv = sdiv i64 %n, 1
        %urem = urem i64 %n, 1
        %srem = srem i64 %n, 1
        %shl = shl i64 %n, 1
        %lshr = lshr i64 %n, 1
        %and = and i64 %n, 1
        %or = or i64 %n, 1
        %xor = xor i64 %n, 1
        %ptrtoint = ptrtoint ptr %p to i64
        %inttoptr = inttoptr i64 %n to ptr
        %bitcast = bitcast <2 x i32> %v to i64
        %getelementptr = getelementptr i8, ptr %p, i64 1
        %eq = icmp eq i64 %n, 1
        %ne = icmp ne i64 %n, 1
        %slt = icmp slt i64 %n, 1
        %select = select i1 %eq, i64 %n, i64 1
        %load = load i8, ptr %p
        store i8 0, ptr %p
        %unordered = load atomic i8, ptr %p unordered, align 1
        %monotonic = atomicrmw add ptr %p, i8 1 monotonic
        %acquire = atomicrmw add ptr %p, i8 1 acquire
        %release = atomicrmw add ptr %p, i8 1 release
        %acq_rel = atomicrmw add ptr %p, i8 1 acq_rel
        %seq_cst = atomicrmw add ptr %p, i8 1 seq_cst
        fence seq_cst
        %cmpxchg = cmpxchg ptr %p, i8 0, i8 1 monotonic monotonic
        %notail = notail call i8 %p()
        %invoke = invoke i8 %p() to label %normal unwind label %unwind
    normal:
        %phi = phi i64 [1, %0]
        %callbr = callbr i8 asm "", "=r"() to label %last []
    last:
        %musttail = musttail call i64 %p(i64 %n, ptr %p, <2 x i32> %v)
        ret i64 %musttail
    unwind:
        %landingpad = landingpad i8 cleanup
        resume i8 %landingpad
    }
"#;
/// The instructions that the pass tells apart. One that has no name is found by the one before it.
const OPCODES: [(&str, Opcode); 25] = [
    ("alloca", Opcode::Alloca),
    ("add", Opcode::Add),
    ("sub", Opcode::Subtract),
    ("mul", Opcode::Multiply),
    ("udiv", Opcode::Divide),
    ("sdiv", Opcode::Divide),
    ("urem", Opcode::Divide),
    ("srem", Opcode::Divide),
    ("shl", Opcode::ShiftLeft),
    ("or", Opcode::Or),
    ("getelementptr", Opcode::ElementPointer),
    ("eq", Opcode::Compare),
    ("select", Opcode::Select),
    ("load", Opcode::Load),
    ("after load", Opcode::Store),
    ("monotonic", Opcode::ReadModifyWrite),
    ("after seq_cst", Opcode::Fence),
    ("cmpxchg", Opcode::CompareExchange),
    ("notail", Opcode::Call),
    ("invoke", Opcode::Invoke),
    ("callbr", Opcode::Invoke),
    ("phi", Opcode::Phi),
    ("after musttail", Opcode::Return),
    ("landingpad", Opcode::LandingPad),
    ("after landingpad", Opcode::Resume),
];
const ORDERINGS: [&str; 6] = [
    "unordered",
    "monotonic",
    "acquire",
    "release",
    "acq_rel",
    "seq_cst",
];
/// The operations of `atomicrmw`. Each version of LLVM has added some.
const UPDATES: &str = "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond \
                       usub_sat fadd fsub fmax fmin fmaximum fminimum fmaximumnum fminimumnum";

/// The arrays are in the order of our enums' variants.
pub(super) struct Numbers {
    /// By number.
    opcodes: Vec<Opcode>,
    pub binaries: [u32; 6],
    pub casts: [u32; 3],
    pub predicates: [u32; 3],
    orderings: [u32; 6],
    pub not_atomic: u32,
    pub must_tail: u32,
    pub no_tail: u32,
    pub integer_type: u32,
    pub pointer_type: u32,
    pub vector_type: u32,
    pub external: u32,
    pub available_externally: u32,
    pub internal: u32,
    pub private: u32,
    pub common: u32,
    pub no_deduplicate: u32,
}

static NUMBERS: OnceLock<Numbers> = OnceLock::new();

pub(super) fn numbers() -> &'static Numbers {
    NUMBERS.get().expect("libLLVM is loaded")
}

/// The last step of loading. Until it is done, no method of a handle may need a number.
pub(super) fn learn(llvm: Llvm) -> Result<()> {
    if NUMBERS.get().is_none() {
        let context = Context::new(llvm);
        let module = context
            .parse_text(SAMPLE)
            .context("it cannot read a sample")?;
        NUMBERS.get_or_init(|| Numbers::read(&module));
    }
    Ok(())
}

impl Numbers {
    fn read(module: &Module<'_>) -> Self {
        let (api, expected) = (api(), "the sample has it");
        let function = module.function("instructions").expect(expected);
        let named = |name: &str| {
            let mut values = function.parameters().chain(function.instructions());
            values.find(|value| value.name() == name).expect(expected)
        };
        let local = |name: &str| match name.strip_prefix("after ") {
            Some(name) => named(name).next().expect(expected).raw,
            None => named(name).raw,
        };
        let global = |name| module.variable(name).expect(expected).raw;
        // SAFETY: the sample gives each name to a value of the kind that is asked about.
        unsafe {
            let opcode = |name| (api.LLVMGetInstructionOpcode)(local(name));
            let type_kind = |name| (api.LLVMGetTypeKind)(named(name).ty().raw);
            let linkage = |name| (api.LLVMGetLinkage)(global(name));
            let group = (api.LLVMGetComdat)(global("nodeduplicate"));
            let mut opcodes = Vec::new();
            for (name, meaning) in OPCODES {
                let number = opcode(name) as usize;
                opcodes.resize(opcodes.len().max(number + 1), Opcode::Other);
                opcodes[number] = meaning;
            }
            Self {
                opcodes,
                binaries: ["add", "mul", "lshr", "and", "or", "xor"].map(opcode),
                casts: ["ptrtoint", "inttoptr", "bitcast"].map(opcode),
                predicates: ["eq", "ne", "slt"].map(|name| (api.LLVMGetICmpPredicate)(local(name))),
                orderings: ORDERINGS.map(|name| (api.LLVMGetOrdering)(local(name))),
                not_atomic: (api.LLVMGetOrdering)(local("load")),
                must_tail: (api.LLVMGetTailCallKind)(local("musttail")),
                no_tail: (api.LLVMGetTailCallKind)(local("notail")),
                integer_type: type_kind("n"),
                pointer_type: type_kind("p"),
                vector_type: type_kind("v"),
                external: linkage("external"),
                available_externally: linkage("available_externally"),
                internal: linkage("internal"),
                private: linkage("private"),
                common: linkage("common"),
                no_deduplicate: (api.LLVMGetComdatSelectionKind)(group),
            }
        }
    }

    pub fn opcode(&self, number: u32) -> Opcode {
        *self.opcodes.get(number as usize).unwrap_or(&Opcode::Other)
    }

    /// The word for an ordering of an atomic operation.
    pub fn ordering(&self, number: u32) -> &'static str {
        let index = self.orderings.iter().position(|&known| known == number);
        ORDERINGS[index.expect("LLVM has no other orderings")]
    }

    /// The word for an operation of `atomicrmw`. Each takes a module, so they are learnt late.
    pub fn update(&self, number: u32) -> Option<&'static str> {
        static KNOWN: OnceLock<Vec<(u32, &str)>> = OnceLock::new();
        let known = KNOWN.get_or_init(|| {
            let context = Context::new(Llvm(()));
            let learn = |word| Some((update_number(&context, word)?, word));
            UPDATES.split(' ').filter_map(learn).collect()
        });
        Some(known.iter().find(|known| known.0 == number)?.1)
    }
}

fn update_number(context: &Context, word: &str) -> Option<u32> {
    let operand = if word.starts_with('f') {
        "float"
    } else {
        "i32"
    };
    let text = format!(
        "define void @f(ptr %p, {operand} %x) {{
            atomicrmw {word} ptr %p, {operand} %x monotonic
            ret void
        }}"
    );
    let module = context.parse_text(&text).ok()?;
    let update = module.functions().flat_map(Value::instructions).next()?;
    // SAFETY: the value is a read-modify-write.
    Some(unsafe { (api().LLVMGetAtomicRMWBinOp)(update.raw) })
}
