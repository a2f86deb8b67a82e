#ifndef RF_CONTROL_OPS_TD
#define RF_CONTROL_OPS_TD

include "rf/Base.td"

// Each region is one block. It may end by leaving any enclosing scope or loop, which it names by
// label; `--rf-lower-exits` turns that into upstream `scf`.
class RF_RegionOp<string mnemonic> : RF_Op<mnemonic> {
  let hasRegionVerifier = 1;
}

class RF_ExitOp<string mnemonic, list<Trait> traits = []>
    : RF_Op<mnemonic, traits # [Terminator]>;

def RF_IfOp : RF_RegionOp<"if"> {
  let summary = "Runs one of two branches; its results are what that branch yields";
  let arguments = (ins I1:$condition);
  let results = (outs Variadic<RF_Any>:$outputs);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition (`->` `(` type($outputs)^ `)`)? $thenRegion `else` $elseRegion attr-dict
  }];
}

def RF_ScopeOp : RF_RegionOp<"scope"> {
  let summary = "Runs its body until an `rf.break` to its label gives its results";
  let description = "Python's `break`, `return` and `except` all land at the end of a scope.";
  let arguments = (ins I64Attr:$label);
  let results = (outs Variadic<RF_Any>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$label (`->` `(` type($outputs)^ `)`)? $body attr-dict";
}

def RF_LoopOp : RF_RegionOp<"loop"> {
  let summary = "Repeats its body until the body leaves an enclosing scope";
  let description = "The body's arguments are the operands at first, then what `rf.continue` gave.";
  let arguments = (ins I64Attr:$label, Variadic<RF_Any>:$inits);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$label (`(` $inits^ `:` type($inits) `)`)? $body attr-dict";
}

def RF_ForOp : RF_RegionOp<"for"> {
  let summary = "Repeats its body `count` times, unless the body leaves early";
  let description = [{
    The body's first argument counts the trips from zero. The rest are carried as in `rf.loop`,
    and their last values are the results. With an `rf.vmap` attribute, the trips are the lanes of
    a batch: they mean the same, but `--rf-vmap` runs them together where they are independent.
  }];
  let arguments = (ins I64Attr:$label, I64:$count, Variadic<RF_Any>:$inits);
  let results = (outs Variadic<RF_Any>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $label `count` $count (`(` $inits^ `:` type($inits) `)`)? (`->` `(` type($outputs)^ `)`)?
    $body attr-dict
  }];
}

def RF_YieldOp : RF_ExitOp<"yield", [ParentOneOf<["IfOp", "CustomVjpOp"]>]> {
  let summary = "Ends a branch of an `rf.if`, or the region of an `rf.custom_vjp`";
  let arguments = (ins Variadic<RF_Any>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 1;
}

class RF_JumpOp<string mnemonic> : RF_ExitOp<mnemonic> {
  let arguments = (ins I64Attr:$label, Variadic<RF_Any>:$values);
  let assemblyFormat = "$label (`(` $values^ `:` type($values) `)`)? attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The nearest enclosing op with this label, or null.
    ::mlir::Operation *getDestination();
  }];
}

def RF_BreakOp : RF_JumpOp<"break"> {
  let summary = "Leaves the enclosing `rf.scope` with this label";
}

def RF_ContinueOp : RF_JumpOp<"continue"> {
  let summary = "Starts the next trip of the enclosing loop with this label";
}

def RF_RaiseOp : RF_ExitOp<"raise"> {
  let summary = "Ends the whole call with a failure";
  let description = "The caller knows what each `site` means, and is handed the payload.";
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$site, Variadic<RF_Stored>:$payload);
  let assemblyFormat = "`site` $site (`(` $payload^ `:` type($payload) `)`)? attr-dict";
}

def RF_CheckOp : RF_Op<"check"> {
  let summary = "Fails as `rf.raise` does, unless the condition holds";
  let arguments = (ins I1:$condition, ConfinedAttr<I64Attr, [IntPositive]>:$site,
                       Variadic<RF_Stored>:$payload);
  let assemblyFormat = [{
    $condition `site` $site (`(` $payload^ `:` type($payload) `)`)? attr-dict
  }];
  let hasCanonicalizeMethod = 1;
}

def RF_HostOp : RF_Op<"host"> {
  let summary = "Calls back into the host, as `print` does";
  let description = "The host may read the payload but not write to it. If it fails, so does the call.";
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$site, Variadic<RF_Stored>:$payload);
  let assemblyFormat = "`site` $site (`(` $payload^ `:` type($payload) `)`)? attr-dict";
}

def RF_PollOp : RF_Op<"poll"> {
  let summary = "Lets the host interrupt the call";
  let description = "Its effect also keeps a loop that may never end from being deleted.";
  let assemblyFormat = "attr-dict";
}

#endif // RF_CONTROL_OPS_TD
