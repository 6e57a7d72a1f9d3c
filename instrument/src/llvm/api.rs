//! Loads libLLVM, and lists the functions that we use. All exist from LLVM 19 on.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Result, ensure};
use libloading::Library;

/// The oldest major version of LLVM that has all we need.
const OLDEST_VERSION: u32 = 19;

/// The error for a library from before [`OLDEST_VERSION`].
#[derive(Debug)]
pub struct TooOld;

impl fmt::Display for TooOld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "racewatch needs LLVM {OLDEST_VERSION} or later")
    }
}

/// Any of LLVM's opaque pointers.
pub(super) type Ref = *mut c_void;
type Text = *const c_char;
type Bool = i32;
type ParseIr = unsafe extern "C" fn(Ref, Ref, *mut Ref, *mut *mut c_char) -> Bool;

/// What reads the records of debug information. It exists from LLVM 22 on.
pub(super) struct Records {
    pub first: unsafe extern "C" fn(Ref) -> Ref,
    pub next: unsafe extern "C" fn(Ref) -> Ref,
    pub kind: unsafe extern "C" fn(Ref) -> u32,
    pub location: unsafe extern "C" fn(Ref) -> Ref,
    pub value: unsafe extern "C" fn(Ref, u32) -> Ref,
}

impl Records {
    fn resolve(library: &Library) -> Result<Self> {
        // SAFETY: the signatures are those of the llvm-c headers.
        unsafe {
            Ok(Self {
                first: *library.get(b"LLVMGetFirstDbgRecord")?,
                next: *library.get(b"LLVMGetNextDbgRecord")?,
                kind: *library.get(b"LLVMDbgRecordGetKind")?,
                location: *library.get(b"LLVMDbgRecordGetDebugLoc")?,
                value: *library.get(b"LLVMDbgVariableRecordGetValue")?,
            })
        }
    }
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            /// `LLVMParseIRInContext`, or its successor where there is one.
            pub parse_ir: ParseIr,
            /// Whether `parse_ir` frees the buffer that it is given.
            pub parse_ir_takes_buffer: bool,
            pub records: Option<Records>,
        }

        impl Api {
            fn resolve(library: &Library) -> Result<Self> {
                // SAFETY: the signatures are those of the llvm-c headers.
                unsafe {
                    let successor = library.get(b"LLVMParseIRInContext2");
                    Ok(Self {
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                        records: Records::resolve(library).ok(),
                        parse_ir_takes_buffer: successor.is_err(),
                        parse_ir: *successor.or_else(|_| library.get(b"LLVMParseIRInContext"))?,
                    })
                }
            }
        }
    };
}

functions! {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInstallFatalErrorHandler(extern "C" fn(Text));
    LLVMParseCommandLineOptions(i32, *const Text, Text);
    LLVMGetVersion(*mut u32, *mut u32, *mut u32);
    LLVMDisposeMessage(*mut c_char);
    LLVMGetErrorMessage(Ref) -> *mut c_char;
    LLVMDisposeErrorMessage(*mut c_char);

    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMContextSetDiagnosticHandler(Ref, extern "C" fn(Ref, Ref), Ref);
    LLVMGetDiagInfoSeverity(Ref) -> u32;
    LLVMGetDiagInfoDescription(Ref) -> *mut c_char;
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    LLVMGetBufferStart(Ref) -> *const u8;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);

    LLVMParseBitcodeInContext2(Ref, Ref, *mut Ref) -> Bool;
    LLVMWriteBitcodeToMemoryBuffer(Ref) -> Ref;
    LLVMDisposeModule(Ref);
    LLVMLinkModules2(Ref, Ref) -> Bool;
    LLVMVerifyModule(Ref, u32, *mut *mut c_char) -> Bool;
    LLVMPrintModuleToString(Ref) -> *mut c_char;
    LLVMGetTarget(Ref) -> Text;
    LLVMGetModuleDataLayout(Ref) -> Ref;
    LLVMGetFirstFunction(Ref) -> Ref;
    LLVMGetNextFunction(Ref) -> Ref;
    LLVMGetNamedFunction(Ref, Text) -> Ref;
    LLVMAddFunction(Ref, Text, Ref) -> Ref;
    LLVMGetFirstGlobal(Ref) -> Ref;
    LLVMGetNextGlobal(Ref) -> Ref;
    LLVMGetNamedGlobal(Ref, Text) -> Ref;
    LLVMAddGlobal(Ref, Ref, Text) -> Ref;
    LLVMDeleteGlobal(Ref);
    LLVMGetOrInsertComdat(Ref, Text) -> Ref;
    LLVMGetComdatSelectionKind(Ref) -> u32;
    LLVMSetComdatSelectionKind(Ref, u32);

    LLVMIsDeclaration(Ref) -> Bool;
    LLVMIsGlobalConstant(Ref) -> Bool;
    LLVMSetGlobalConstant(Ref, Bool);
    LLVMGetInitializer(Ref) -> Ref;
    LLVMSetInitializer(Ref, Ref);
    LLVMGetLinkage(Ref) -> u32;
    LLVMSetLinkage(Ref, u32);
    LLVMGetSection(Ref) -> Text;
    LLVMSetSection(Ref, Text);
    LLVMGetComdat(Ref) -> Ref;
    LLVMSetComdat(Ref, Ref);
    LLVMGlobalGetValueType(Ref) -> Ref;

    LLVMGetFirstBasicBlock(Ref) -> Ref;
    LLVMGetNextBasicBlock(Ref) -> Ref;
    LLVMInsertBasicBlockInContext(Ref, Ref, Text) -> Ref;
    LLVMGetFirstInstruction(Ref) -> Ref;
    LLVMGetNextInstruction(Ref) -> Ref;
    LLVMGetBasicBlockTerminator(Ref) -> Ref;
    LLVMGetBasicBlockParent(Ref) -> Ref;
    LLVMGetInstructionParent(Ref) -> Ref;
    LLVMGetNumSuccessors(Ref) -> u32;
    LLVMGetSuccessor(Ref, u32) -> Ref;
    LLVMGetIncomingBlock(Ref, u32) -> Ref;
    LLVMGetFirstParam(Ref) -> Ref;
    LLVMGetNextParam(Ref) -> Ref;
    LLVMGetParamParent(Ref) -> Ref;

    LLVMGetEnumAttributeKindForName(*const u8, usize) -> u32;
    LLVMCreateEnumAttribute(Ref, u32, u64) -> Ref;
    LLVMCreateStringAttribute(Ref, *const u8, u32, *const u8, u32) -> Ref;
    LLVMGetEnumAttributeAtIndex(Ref, u32, u32) -> Ref;
    LLVMGetCallSiteEnumAttribute(Ref, u32, u32) -> Ref;
    LLVMAddAttributeAtIndex(Ref, u32, Ref);
    LLVMAddCallSiteAttribute(Ref, u32, Ref);
    LLVMGetEnumAttributeValue(Ref) -> u64;
    LLVMGetTypeAttributeValue(Ref) -> Ref;

    LLVMTypeOf(Ref) -> Ref;
    LLVMGetValueName2(Ref, *mut usize) -> *const u8;
    LLVMGetInstructionOpcode(Ref) -> u32;
    LLVMGetConstOpcode(Ref) -> u32;
    LLVMIsAArgument(Ref) -> Ref;
    LLVMIsAConstantExpr(Ref) -> Ref;
    LLVMIsAConstantInt(Ref) -> Ref;
    LLVMIsAFunction(Ref) -> Ref;
    LLVMIsAGlobalValue(Ref) -> Ref;
    LLVMIsAGlobalVariable(Ref) -> Ref;
    LLVMIsAInlineAsm(Ref) -> Ref;
    LLVMIsAInstruction(Ref) -> Ref;
    LLVMIsAUser(Ref) -> Ref;
    LLVMGetNumOperands(Ref) -> i32;
    LLVMGetOperand(Ref, u32) -> Ref;
    LLVMSetOperand(Ref, u32, Ref);
    LLVMGetFirstUse(Ref) -> Ref;
    LLVMGetNextUse(Ref) -> Ref;
    LLVMGetUser(Ref) -> Ref;
    LLVMReplaceAllUsesWith(Ref, Ref);
    LLVMInstructionEraseFromParent(Ref);
    LLVMInstructionRemoveFromParent(Ref);
    LLVMGetAlignment(Ref) -> u32;
    LLVMSetAlignment(Ref, u32);
    LLVMGetICmpPredicate(Ref) -> u32;
    LLVMGetIsDisjoint(Ref) -> Bool;
    LLVMGetVolatile(Ref) -> Bool;
    LLVMSetVolatile(Ref, Bool);
    LLVMGetOrdering(Ref) -> u32;
    LLVMGetCmpXchgSuccessOrdering(Ref) -> u32;
    LLVMGetCmpXchgFailureOrdering(Ref) -> u32;
    LLVMGetWeak(Ref) -> Bool;
    LLVMGetAtomicRMWBinOp(Ref) -> u32;
    LLVMIsAtomicSingleThread(Ref) -> Bool;
    LLVMGetGEPSourceElementType(Ref) -> Ref;
    LLVMGetCalledValue(Ref) -> Ref;
    LLVMGetNumArgOperands(Ref) -> u32;
    LLVMGetTailCallKind(Ref) -> u32;
    LLVMSetTailCallKind(Ref, u32);
    LLVMGetInlineAsmAsmString(Ref, *mut usize) -> *const u8;
    LLVMGetInlineAsmConstraintString(Ref, *mut usize) -> *const u8;
    LLVMGetMDKindIDInContext(Ref, *const u8, u32) -> u32;
    LLVMGetSubprogram(Ref) -> Ref;
    LLVMGetAllocatedType(Ref) -> Ref;
    LLVMValueAsMetadata(Ref) -> Ref;
    LLVMGetMetadata(Ref, u32) -> Ref;
    LLVMSetMetadata(Ref, u32, Ref);
    LLVMMDNodeInContext2(Ref, *const Ref, usize) -> Ref;
    LLVMMetadataAsValue(Ref, Ref) -> Ref;
    LLVMIsAMDNode(Ref) -> Ref;
    LLVMGetMDString(Ref, *mut u32) -> *const u8;
    LLVMGetMDNodeNumOperands(Ref) -> u32;
    LLVMInstructionGetDebugLoc(Ref) -> Ref;
    LLVMDILocationGetLine(Ref) -> u32;
    LLVMDILocationGetColumn(Ref) -> u32;
    LLVMDILocationGetInlinedAt(Ref) -> Ref;
    LLVMDILocationGetScope(Ref) -> Ref;
    LLVMDIScopeGetFile(Ref) -> Ref;
    LLVMDIFileGetDirectory(Ref, *mut u32) -> *const u8;
    LLVMDIFileGetFilename(Ref, *mut u32) -> *const u8;

    LLVMGetTypeContext(Ref) -> Ref;
    LLVMGetTypeKind(Ref) -> u32;
    LLVMPrintTypeToString(Ref) -> *mut c_char;
    LLVMVoidTypeInContext(Ref) -> Ref;
    LLVMIntTypeInContext(Ref, u32) -> Ref;
    LLVMFunctionType(Ref, *const Ref, u32, Bool) -> Ref;
    LLVMGetIntTypeWidth(Ref) -> u32;
    LLVMGetPointerAddressSpace(Ref) -> u32;
    LLVMGetVectorSize(Ref) -> u32;
    LLVMGetElementType(Ref) -> Ref;
    LLVMStoreSizeOfType(Ref, Ref) -> u64;
    LLVMABISizeOfType(Ref, Ref) -> u64;
    LLVMConstInt(Ref, u64, Bool) -> Ref;
    LLVMConstIntGetSExtValue(Ref) -> i64;
    LLVMConstArray2(Ref, *const Ref, u64) -> Ref;
    LLVMGetPoison(Ref) -> Ref;

    LLVMCreateBuilderInContext(Ref) -> Ref;
    LLVMDisposeBuilder(Ref);
    LLVMPositionBuilderBefore(Ref, Ref);
    LLVMPositionBuilderAtEnd(Ref, Ref);
    LLVMInstructionClone(Ref) -> Ref;
    LLVMBuildCondBr(Ref, Ref, Ref, Ref) -> Ref;
    LLVMBuildRet(Ref, Ref) -> Ref;
    LLVMSetCurrentDebugLocation2(Ref, Ref);
    LLVMInsertIntoBuilder(Ref, Ref);
    LLVMBuildBinOp(Ref, u32, Ref, Ref, Text) -> Ref;
    LLVMBuildCast(Ref, u32, Ref, Ref, Text) -> Ref;
    LLVMBuildIntCast2(Ref, Ref, Ref, Bool, Text) -> Ref;
    LLVMBuildICmp(Ref, u32, Ref, Ref, Text) -> Ref;
    LLVMBuildSelect(Ref, Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildGEP2(Ref, Ref, Ref, *const Ref, u32, Text) -> Ref;
    LLVMBuildLoad2(Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildStore(Ref, Ref, Ref) -> Ref;
    LLVMBuildExtractElement(Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildExtractValue(Ref, Ref, u32, Text) -> Ref;
    LLVMBuildInsertValue(Ref, Ref, Ref, u32, Text) -> Ref;
    LLVMBuildCall2(Ref, Ref, Ref, *const Ref, u32, Text) -> Ref;

    LLVMGetTargetFromTriple(Text, *mut Ref, *mut *mut c_char) -> Bool;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, u32, u32, u32) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, u32, *mut *mut c_char, *mut Ref) -> Bool;
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMPassBuilderOptionsSetLoopVectorization(Ref, Bool);
    LLVMPassBuilderOptionsSetSLPVectorization(Ref, Bool);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
}

static API: OnceLock<Api> = OnceLock::new();

/// The functions of the loaded library. Every handle stems from an [`Llvm`], so it is there.
pub(super) fn api() -> &'static Api {
    API.get().expect("libLLVM is loaded")
}

/// Proof that libLLVM is loaded.
#[derive(Clone, Copy, Debug)]
pub struct Llvm(pub(super) ());

impl Llvm {
    /// Loads the library at `path`. LLVM has global state, so a process keeps the first it loads.
    pub fn load(path: &Path) -> Result<Self> {
        static LOADING: Mutex<()> = Mutex::new(());
        let _guard = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
        if API.get().is_none() {
            // SAFETY: this is the library that the user's rustc loads; its constructors only
            // register options.
            let library = unsafe { Library::new(path) }?;
            ensure!(major_version(&library) >= Some(OLDEST_VERSION), TooOld);
            let functions = Api::resolve(&library)?;
            std::mem::forget(library);
            initialise(&functions);
            API.get_or_init(|| functions);
        }
        super::numbers::learn(Self(()))?;
        Ok(Self(()))
    }
}

fn major_version(library: &Library) -> Option<u32> {
    type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32, *mut u32);
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: the signature is that of the llvm-c headers, and the pointers are to locals.
    unsafe {
        library.get::<GetVersion>(b"LLVMGetVersion").ok()?(&mut major, &mut minor, &mut patch);
    }
    Some(major)
}

fn initialise(api: &Api) {
    // SAFETY: runs once, before any other use of the library.
    unsafe {
        (api.LLVMInitializeX86TargetInfo)();
        (api.LLVMInitializeX86Target)();
        (api.LLVMInitializeX86TargetMC)();
        (api.LLVMInitializeX86AsmPrinter)();
        (api.LLVMInitializeX86AsmParser)();
        (api.LLVMInstallFatalErrorHandler)(on_fatal_error);
    }
}

/// LLVM cannot go on after a fatal error, and would abort if this returned.
extern "C" fn on_fatal_error(reason: Text) {
    unsafe extern "C" {
        safe fn _exit(status: i32) -> !;
    }
    // SAFETY: LLVM passes a C string.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
    let thread = std::thread::current();
    let task = thread.name().unwrap_or("a module");
    eprintln!("racewatch: LLVM failed on {task}: {reason}");
    // No destructors: other threads are still inside LLVM.
    _exit(racewatch_abi::EXIT_FAILURE)
}

/// Copies and frees a message that LLVM allocated.
///
/// # Safety
///
/// `message` is null, or a C string for `LLVMDisposeMessage` that is not used again.
pub(super) unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        (api().LLVMDisposeMessage)(message);
        text
    }
}
